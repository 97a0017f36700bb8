import { Failure } from '../../core/base/errors.ts';
import { shortHash } from '../../core/contract/names.ts';
import { parseSelector, type Selector } from '../../core/contract/selector.ts';

export interface ScopeOptions {
  readonly only?: string | readonly string[];
  readonly shard?: string;
}

/** The clusters that one run deals with. A cluster's shard follows from its name alone, so other clusters cannot move it. */
export function parseScope({ only, shard = '1/1' }: ScopeOptions): Selector {
  const [index = 0, total = 0] = /^\d+\/\d+$/.test(shard) ? shard.split('/').map(Number) : [];
  if (index < 1 || index > total)
    throw new Failure(`--shard ${shard} is not I/N with I from 1 to N. Write it as 1/4, 2/4, 3/4 or 4/4.`);
  const selector = parseSelector(only);
  return (cluster) => selector(cluster) && parseInt(shortHash(cluster.id), 16) % total === index - 1;
}
