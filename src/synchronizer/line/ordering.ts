/**
 * The policy of a line that only orders its callers: something else keeps them right even if two come to think
 * that they are at the head. So a head that could act and does not is taken for dead, and those behind remove it.
 * If it was only slow, it carries on beside its successor.
 */
import { deletion } from '../../client/tree.js';
import type { Reader } from '../../core/reader.js';
import type { Claim, Family } from '../../format/contender-name.js';
import { isCount, parseRecord } from '../../format/record.js';
import type { Policy } from './policy.js';
import { behindPredecessor } from './sleeps.js';

/** How long a head is given, on top of what its node says that it needs. */
const GRACE_MS = 500;
const LONGEST_GRACE_MS = 10_000;

/** `couldAct` must read, through `reader`, all that could change its answer. */
export function ordering(
  family: Family,
  couldAct: (head: Claim, reader: Reader) => Promise<boolean>,
): Policy {
  return {
    family,
    onlyOrders: true,
    rule: (line) => Math.min(line.length, 1),
    sleep: behindPredecessor,
    async standBy(sleeper, watcher) {
      const { session, folder } = sleeper.entry;
      for (let deadSession: bigint | undefined; !sleeper.stop.cancelled;) {
        const [head] = (await sleeper.look()).contenders;
        if (!head) return;
        const path = `${folder.path}/${head.name}`;
        const [node, isItsTurn] = await Promise.all([
          watcher.readIfPresent('getData', path),
          couldAct(head.claim, watcher),
        ]);
        if (!node) return watcher.wake();
        if (!isItsTurn || node.stat.ephemeralOwner === session.id) return;
        if (node.stat.ephemeralOwner !== deadSession) {
          const { needsMs } = parseRecord(node.data) ?? {};
          const graceMs = GRACE_MS + (isCount(needsMs) ? needsMs : 5 * session.handshakeMs);
          await session.platform.sleep(Math.min(graceMs, LONGEST_GRACE_MS), sleeper.stop);
          if (sleeper.stop.cancelled || !(await couldAct(head.claim, watcher))) return;
        }
        if (!(await session.request(deletion(path))).ok) return;
        deadSession = node.stat.ephemeralOwner;
      }
    },
  };
}
