// Who makes a commit, and from which commit of the fleet directory.
import { Failure } from '../../core/base/errors.ts';
import { PRODUCT } from '../../core/contract/names.ts';
import { isAncestor, quoteCommit, sourceCommit } from '../../clients/git/checkout.ts';
import type { CommitOptions, Repository, Tip } from '../../clients/git/repository.ts';
import { SOURCE_TRAILER, type Source } from './message.ts';

export interface Provenance extends Source {
  /** The fleet directory, whose checkout tells which of two source commits is the older. */
  readonly directory: string;
  readonly allowOlderSource?: boolean;
}

export interface ProvenanceOptions {
  readonly sourceCommit?: string;
  readonly allowOlderSource?: boolean;
  readonly author?: { readonly name?: string; readonly email?: string };
}

export async function readProvenance(
  directory: string,
  { sourceCommit: given, allowOlderSource, author = {} }: ProvenanceOptions,
): Promise<Provenance & Pick<CommitOptions, 'author'>> {
  const clean = (text = ''): string => text.replace(/[<>\p{Cc}]/gu, '').trim();
  const source = given ?? (await sourceCommit(directory));
  return {
    directory,
    allowOlderSource,
    source,
    sourceQuote: source ? await quoteCommit(directory, source) : undefined,
    author: { name: clean(author.name) || PRODUCT, email: clean(author.email) || `${PRODUCT}@localhost` },
  };
}

/** Keeps the rerun of an old CI job from rolling the fleet back. */
export async function requireNotOlder(
  repository: Repository,
  tip: Tip,
  { directory, source, allowOlderSource }: Provenance,
): Promise<void> {
  if (allowOlderSource || !source || !tip.commit) return;
  const { value: newest } = await repository.trailers(tip.commit, SOURCE_TRAILER).next();
  const published = newest?.value;
  if (!published || !(await isAncestor(directory, source, published))) return;
  throw new Failure(
    `The branch was rendered from ${published.slice(0, 12)}, which is newer than this source commit, ${source.slice(0, 12)}. Publishing would roll the fleet back. Use the newest commit, or pass --allow-older-source.`,
  );
}
