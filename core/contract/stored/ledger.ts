// Reads the ledger's file in each of its formats. Format 1 was the record of one run toward one state of the whole fleet.
import * as z from 'zod/mini';
import { Failure } from '../../base/errors.ts';
import { parseJson, valueAt } from '../../base/json.ts';
import { qualifiedName } from '../cluster-names.ts';
import { LEDGER_FORMAT, ledgerSchema, type Ledger } from '../ledger.ts';
import { secondLedgerSchema, type SecondEntry, type SecondLedger } from './ledger-2.ts';

const publishedCluster = z.object({
  id: z.string(),
  managementCluster: z.string(),
  ring: z.string(),
  revision: z.optional(z.string()),
  wasReady: z.boolean(),
  replacesNodes: z.boolean(),
  base: z.optional(z.string()),
});

const firstFormat = z.object({
  format: z.literal(1),
  target: z.string(),
  passed: z.array(publishedCluster),
  batch: z.optional(z.object({ purpose: z.enum(['publish', 'drain']), clusters: z.array(publishedCluster) })),
  unproved: z.array(publishedCluster),
  probed: z.array(z.string()),
  halted: z.optional(z.object({ message: z.string(), final: z.boolean() })),
});

const UNNAMED = { parts: [], lines: ['a change that an earlier release rolled out'] };

/** The record has no times, so each wait begins with the next run. A drain shows in the cluster's own files. */
function migrate({ target, passed, batch, unproved, probed, halted }: z.infer<typeof firstFormat>): SecondLedger {
  const toEntry = (cluster: z.infer<typeof publishedCluster>, hasPassed: boolean): [string, SecondEntry] => {
    const { revision, ring, base, wasReady, replacesNodes } = cluster;
    const change = replacesNodes ? 'replacing' : 'keeping';
    const tried = {
      revision,
      change,
      ring,
      base,
      rollout: 1,
      batch: hasPassed ? 1 : 2,
      wasReady: wasReady || undefined,
    };
    return [qualifiedName(cluster), hasPassed ? { proved: revision, tried } : { tried, phase: 'applying' }];
  };
  const open = [...unproved, ...(batch?.purpose === 'publish' ? batch.clusters : [])];
  return {
    format: 2,
    proofs: {},
    target,
    rollout: 1,
    underWay: true,
    batch: 2,
    probed,
    // A probe that has halted left no cluster with the change, and is not in `probed`, so it runs again.
    failures: halted?.final && open.length + passed.length ? [{ lines: UNNAMED.lines, message: halted.message }] : [],
    changes: { replacing: { ...UNNAMED, replacesNodes: true }, keeping: { ...UNNAMED, replacesNodes: false } },
    clusters: Object.fromEntries([
      ...passed.map((each) => toEntry(each, true)),
      ...open.map((each) => toEntry(each, false)),
    ]),
  };
}

/** Gives nothing for a text that is damaged. An earlier format comes out as format 2, which needs the branch to go further. */
export function parseLedger(text: string | undefined): Ledger | SecondLedger | undefined {
  const value = parseJson(text);
  if (Number(valueAt(value, ['format'])) > LEDGER_FORMAT)
    throw new Failure("The rollouts' ledger on the branch comes from a newer release. Upgrade hcp-karpenter.");
  const record = firstFormat.safeParse(value).data;
  return record ? migrate(record) : (ledgerSchema.safeParse(value).data ?? secondLedgerSchema.safeParse(value).data);
}
