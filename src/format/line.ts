/**
 * A line: who stands in it, and in what order.
 *
 *     <path>                              a container
 *     <path>/_c_<uuid>-<marker><number>   one contender; see contender-name.ts
 */
import { MAX_INT } from '../core/arguments.js';
import { MismatchError } from '../core/errors.js';
import type { Reader } from '../core/reader.js';
import { STATE_NODE } from './cell.js';
import { parseContender, type Claim, type Family } from './contender-name.js';
import { isDigits, parseRecord } from './record.js';

export interface Contender {
  readonly name: string;
  readonly claim: Claim;
  /** Its rank. Only a write node and the read node it was downgraded to share one. */
  readonly place: bigint;
}

/**
 * A parent's counter sticks at its top, so that later children all get one number. Those nodes are ranked
 * after the others by the transaction that created them, which costs a read each until the parent is reaped.
 */
const TOP = BigInt(MAX_INT);

async function placeBeyondTop(reader: Reader, path: string): Promise<bigint | undefined> {
  const node = await reader.peek('getData', path);
  if (!node) return undefined;
  const inherited = parseRecord(node.data)?.place;
  return isDigits(inherited) ? BigInt(inherited) : TOP + node.stat.czxid;
}

function byPlace(a: Contender, b: Contender): number {
  if (a.place !== b.place) return a.place < b.place ? -1 : 1;
  return Number(a.claim.mode === 'shared') - Number(b.claim.mode === 'shared');
}

/**
 * Lists a line in order. It is a `MismatchError` if the folder belongs to another kind of primitive.
 * It shares what it can with an `earlier` listing, since each waiter keeps its own for as long as it sleeps.
 */
export async function readContenders(
  reader: Reader,
  folder: string,
  family: Family,
  earlier: readonly Contender[] = [],
): Promise<Contender[]> {
  const names = (await reader.read('getChildren', folder))?.children ?? [];
  if (family !== 'Semaphore' && names.includes(STATE_NODE)) {
    throw new MismatchError(`expected a ${family}, but found the ${STATE_NODE} of another primitive`, {
      path: folder,
    });
  }
  const contenders: Contender[] = [];
  const beyondTop: Promise<void>[] = [];
  let hasLeft = false;
  const known = new Map<string, Contender>();
  for (const contender of earlier) known.set(contender.name, contender);
  for (const name of names) {
    const same = known.get(name);
    if (same && same.place < TOP) {
      contenders.push(same);
      continue;
    }
    const parsed = parseContender(name);
    if (!parsed) continue;
    const { claim } = parsed;
    const place = BigInt(parsed.suffix);
    if (place >= 0n && place < TOP) {
      contenders.push({ name, claim, place });
      continue;
    }
    beyondTop.push(
      placeBeyondTop(reader, `${folder}/${name}`).then((found) => {
        if (found === undefined) hasLeft = true;
        else contenders.push({ name, claim, place: found });
      }),
    );
  }
  if (beyondTop.length > 0) await Promise.all(beyondTop);
  // A node that has left since the listing may have put an heir in its place.
  if (hasLeft) return readContenders(reader, folder, family);
  const head = contenders.sort(byPlace)[0]?.claim.family ?? family;
  if (head !== family) throw new MismatchError(`expected a ${family}, but found a ${head}`, { path: folder });
  return contenders;
}

/** The place that a name tells, which beyond the top it does not. */
export function placeOf(name: string): bigint | undefined {
  const place = BigInt(parseContender(name)?.suffix ?? TOP);
  return place >= 0n && place < TOP ? place : undefined;
}

const SHORT_LINE = 32;

/** Gives -1 for a name that is not there. A long listing is bisected, since all of a client's waiters may share it. */
export function positionOf(line: readonly Contender[], name: string): number {
  if (line.length <= SHORT_LINE) return line.findIndex((contender) => contender.name === name);
  // All the nodes beyond the top are looked at.
  const place = placeOf(name) ?? TOP;
  let from = 0;
  for (let to = line.length; from < to;) {
    const middle = (from + to) >> 1;
    if (line[middle]!.place < place) from = middle + 1;
    else to = middle;
  }
  for (; from < line.length && (place === TOP || line[from]!.place === place); from++)
    if (line[from]!.name === name) return from;
  return -1;
}

/** A fencing token. Later nodes have higher czxids, and the low byte counts the earlier grants of this one. */
export function tokenOf(czxid: bigint, earlierGrants: number): bigint {
  return (czxid << 8n) | BigInt(earlierGrants);
}
