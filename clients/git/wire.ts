// The three exchanges of Git's pack protocol that publishing needs (https://git-scm.com/docs/gitprotocol-pack).
// isomorphic-git's own fetch has no filters and fails when HEAD names no commit, and its push walks every tree twice.
import { rideOut } from '../../core/base/backoff.ts';
import { Declined, Interrupted, isInterrupted, Rejected } from './failures.ts';
import { isWholePack } from './objects.ts';
import type { Remote } from './connection.ts';

export const FLUSH = '0000';
const NO_COMMIT = '0'.repeat(40);

const packet = (line: string): string => `${(Buffer.byteLength(line) + 5).toString(16).padStart(4, '0')}${line}\n`;

function parsePackets(bytes: Buffer): Buffer[] {
  const packets: Buffer[] = [];
  for (let at = 0; at < bytes.length;) {
    const end = at + Math.max(Number(`0x${bytes.toString('latin1', at, at + 4)}`), 4);
    if (!(end <= bytes.length)) throw new Interrupted('its answer is cut short');
    if (end > at + 4) packets.push(bytes.subarray(at + 4, end));
    at = end;
  }
  return packets;
}

/** How many bytes there are up to and including the first flush packet; undefined if that is yet to come. */
export function lengthToFlush(bytes: Buffer): number | undefined {
  for (let at = 0; at + 4 <= bytes.length;) {
    const length = Number(`0x${bytes.toString('latin1', at, at + 4)}`);
    if (length === 0) return at + 4;
    at += Math.max(length, 4);
  }
  return undefined;
}

const patiently = <T>(remote: Remote, work: () => Promise<T>): Promise<T> =>
  rideOut(remote.patienceMs, isInterrupted, work);

/** Splits an answer into its data (side band 1), and the server's messages (bands 2 and 3, and ERR lines). */
function listBands(bytes: Buffer): { data: Buffer; said: string; failed: boolean } {
  const packets = parsePackets(bytes);
  const band = (number: number): Buffer =>
    Buffer.concat(packets.filter((each) => each[0] === number).map((each) => each.subarray(1)));
  const errors = [band(3), ...packets.filter((each) => each.toString('latin1', 0, 4) === 'ERR ')].join(' ').trim();
  return { data: band(1), said: `${errors} ${band(2).toString()}`.trim(), failed: !!errors };
}

export interface Advertisement {
  readonly refs: ReadonlyMap<string, string>;
  readonly capabilities: readonly string[];
}

async function advertisedPackets(remote: Remote): Promise<Buffer[]> {
  const answer = await remote.call('upload-pack');
  // A list that has lost its end would say that the branch does not exist.
  if (answer.toString('latin1', answer.length - FLUSH.length) !== FLUSH)
    throw new Interrupted('its list of branches is cut short');
  return parsePackets(answer);
}

export async function listRefs(remote: Remote): Promise<Advertisement> {
  const lines = (await patiently(remote, () => advertisedPackets(remote))).map((each) =>
    each.toString().trimEnd().split('\0'),
  );
  const capabilities = lines.find((parts) => parts[1])?.[1]?.split(' ') ?? [];
  if (capabilities.includes('object-format=sha256'))
    throw new Declined('it is a SHA-256 repository, and only SHA-1 works');
  return { capabilities, refs: new Map(lines.map(([line = '']) => [line.slice(41), line.slice(0, 40)])) };
}

export interface Extent {
  /** For a commit: how many generations of history to get, itself included. */
  readonly depth?: number;
  readonly filter?: string;
}

/** Asked for if the server has them. We name no commit that we have, but Azure DevOps refuses a client without `multi_ack`. */
const WANTED_CAPABILITIES = ['multi_ack', 'multi_ack_detailed', 'side-band-64k', 'ofs-delta', 'no-progress'];

/** Whether the server is free to refuse this: servers differ in the filters and single objects that they allow. */
export const isOptional = ({ depth, filter }: Extent): boolean => !!filter || !depth;

function packIn(answer: Buffer): Buffer {
  const { data, said, failed } = listBands(answer);
  if (failed || !data.length) throw new Declined(said || 'it sent no objects');
  if (!isWholePack(data)) throw new Interrupted('its pack is cut short');
  return data;
}

/** A pack of an object and all that it refers to, as far as the extent goes. `offered` are the server's capabilities. */
export function fetchPack(remote: Remote, offered: readonly string[], oid: string, extent: Extent): Promise<Buffer> {
  const { depth, filter } = extent;
  const capabilities = [...WANTED_CAPABILITIES.filter((each) => offered.includes(each)), ...(filter ? ['filter'] : [])];
  const lines = [
    `want ${oid} ${capabilities.join(' ')}`,
    ...(depth ? [`deepen ${depth}`] : []),
    ...(filter ? [`filter ${filter}`] : []),
  ];
  const request = Buffer.from(lines.map(packet).join('') + FLUSH + packet('done'));
  return patiently(remote, () =>
    remote.call('upload-pack', request).then(packIn, (error: unknown) => {
      // Some servers say no with an internal error.
      throw isInterrupted(error) && error.status === 500 && isOptional(extent) ? new Declined(error.message) : error;
    }),
  );
}

/** Deletes refs that are still at these ids. The server's answer is not read, since a ref that stays does no harm. */
export async function deleteRefs(remote: Remote, refs: readonly (readonly [string, string])[]): Promise<void> {
  const commands = refs.map(([ref, oid], i) => packet(`${oid} ${NO_COMMIT} ${ref}${i ? '' : '\0 report-status'}`));
  await remote.call('receive-pack', Buffer.from(commands.join('') + FLUSH));
}

/** Moves a ref, if it still is at `from`. */
export async function pushPack(
  remote: Remote,
  move: { ref: string; from?: string; to: string },
  pack: Uint8Array,
): Promise<void> {
  const command = packet(`${move.from ?? NO_COMMIT} ${move.to} ${move.ref}\0 report-status side-band-64k`);
  const request = Buffer.concat([Buffer.from(command + FLUSH), pack]);
  // Repeating a push is safe, since it names `from`. It is needless if only the answer to the first was lost.
  let tries = 0;
  const answer = await patiently(remote, async () => {
    const hasLanded = tries++ > 0 && (await listRefs(remote)).refs.get(move.ref) === move.to;
    return hasLanded ? undefined : listBands(await remote.call('receive-pack', request));
  });
  if (!answer) return;
  const { data, said } = answer;
  const report = parsePackets(data).map((each) => each.toString().trim());
  if (report.includes(`ok ${move.ref}`)) return;
  if (!report.length) throw new Declined(said || 'it did not answer the push');
  const reasons = report.filter((line) => line !== 'unpack ok').map((line) => line.replace(`ng ${move.ref} `, ''));
  throw new Rejected([...reasons, said].join('. ').replace(/\s+/g, ' ').trim());
}
