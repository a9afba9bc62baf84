/** Reading a line: who stands in it, and in what order. */
import type { Reader } from '../client/replies.js';
import { MAX_INT } from '../core/arguments.js';
import { parseContender, type Claim, type Family } from './contender-name.js';
import { MismatchError } from '../core/errors.js';
import { isDigits, parseRecord } from './record.js';

export const STATE_NODE = '~state';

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
  const node = await reader.session.read('getData', path);
  if (!node) return undefined;
  const inherited = parseRecord(node.data)?.place;
  return isDigits(inherited) ? BigInt(inherited) : TOP + node.stat.czxid;
}

function byPlace(a: Contender, b: Contender): number {
  if (a.place !== b.place) return a.place < b.place ? -1 : 1;
  return Number(a.claim.mode === 'shared') - Number(b.claim.mode === 'shared');
}

/** Lists a line in order. It is a `MismatchError` if the folder belongs to another kind of primitive. */
export async function readContenders(reader: Reader, folder: string, family: Family): Promise<Contender[]> {
  const names = (await reader.read('getChildren', folder))?.children ?? [];
  if (family !== 'Semaphore' && names.includes(STATE_NODE)) {
    throw new MismatchError(`expected a ${family}, but found the ${STATE_NODE} of another primitive`, {
      path: folder,
    });
  }
  const contenders: Contender[] = [];
  const beyondTop: Promise<void>[] = [];
  let hasLeft = false;
  for (const name of names) {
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
