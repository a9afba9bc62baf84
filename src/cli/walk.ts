/** Finds the primitives in a tree. */
import type { Session } from '../client/session.js';
import type { Site } from '../client/site.js';
import { isRefusal } from '../core/errors.js';
import { STATE_NODE } from '../format/cell.js';
import { isReservedName, parseContender, type Family } from '../format/contender-name.js';

const AT_ONCE = 256;

export const UNREADABLE = 'its ACL does not let this identity read it';

export function leftOut(path: string, why: string): string {
  return `${path}: left out, since ${why}`;
}

export interface Found {
  readonly path: string;
  readonly hasCell: boolean;
  /** That of the nodes in its line. */
  readonly family: Family | undefined;
}

export function classify(path: string, children: readonly string[]): Found | undefined {
  const family = children.map((name) => parseContender(name)?.claim.family).find(Boolean);
  const hasCell = children.includes(STATE_NODE);
  return family || hasCell ? { path, hasCell, family } : undefined;
}

/** Like `Promise.all` of a `map`, with a bound on the work that is under way. */
export async function inBatches<T, R>(items: readonly T[], each: (item: T) => Promise<R>): Promise<R[]> {
  const results: R[] = [];
  for (let from = 0; from < items.length; from += AT_ONCE)
    results.push(...(await Promise.all(items.slice(from, from + AT_ONCE).map(each))));
  return results;
}

/** Gives them in the order of their paths. What it may not read below the top is among the `problems`. */
export async function walk(
  { runtime, path: top }: Site,
  session: Session,
): Promise<{ found: Found[]; problems: string[] }> {
  const found: Found[] = [];
  const closed: string[] = [];
  const visit = async (path: string): Promise<string[]> => {
    const listing = await session.read('getChildren', path).catch((error: unknown) => {
      if (path === top || !isRefusal(error, 'NO_AUTH')) throw error;
      closed.push(path);
    });
    const children = listing?.children ?? [];
    const primitive = classify(path, children);
    if (primitive) found.push(primitive);
    return children
      .filter((name) => !isReservedName(name))
      .map((name) => `${path === '/' ? '' : path}/${name}`)
      .filter((child) => runtime.settings.chroot + child !== '/zookeeper');
  };
  for (let level = [top]; level.length > 0;) level = (await inBatches(level, visit)).flat();
  const problems = closed.sort().map((path) => leftOut(path, UNREADABLE));
  return { found: found.sort((a, b) => (a.path < b.path ? -1 : 1)), problems };
}
