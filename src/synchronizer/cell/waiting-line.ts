/** Updates that must wait for the state to allow them, in order. */
import type { Wait } from '../../client/wait.js';
import { withWatcher, type Watcher } from '../../client/watcher.js';
import type { Reader } from '../../core/reader.js';
import { waitingLinePath } from '../../format/cell.js';
import type { Claim, Family } from '../../format/contender-name.js';
import { discard } from '../hold/grant.js';
import { Line } from '../line/line.js';
import { ordering } from '../line/ordering.js';
import type { Incarnation } from './incarnation.js';

/**
 * A line for one incarnation's waiters. Only its head reads the state, so behind a later incarnation's waiter
 * nobody would hear of a `destroy()`. It stands outside the incarnation's folder, which joining must not revive.
 */
export class WaitingLine {
  readonly line: Line;
  readonly #isPossible: (claim: Claim, reader: Reader) => Promise<boolean>;

  /** `isPossible` says whether an attempt is worth it. It must read, through `reader`, all that could change that. */
  constructor(
    { site, id }: Pick<Incarnation<object>, 'site' | 'id'>,
    { name, family, fair }: { name: string; family: Family; fair: boolean },
    isPossible: (claim: Claim, reader: Reader) => Promise<boolean>,
  ) {
    this.line = new Line(site, ordering(family, isPossible), {
      fair,
      path: waitingLinePath(site.path, name, id),
    });
    this.#isPossible = isPossible;
  }

  /**
   * Queues, and at the head watches the state until `attempt` gives something. So a change wakes one waiter, and
   * waiters are served in order. Call it after a first attempt has failed.
   */
  async update<R>(claim: Claim, attempt: () => Promise<R | undefined>, wait: Wait): Promise<R> {
    wait.park((stop) => stop.throwIfCancelled());
    const atHead = async (watcher: Watcher): Promise<R> => {
      for (;;) {
        const result = (await wait.read(this.#isPossible(claim, watcher))) ? await attempt() : undefined;
        if (result !== undefined) return result;
        await wait.park((stop) => watcher.next(stop));
      }
    };
    return wait.inSession(async () => {
      const turn = await this.line.acquire(claim, wait);
      try {
        return await withWatcher(turn.entry.session, atHead);
      } finally {
        await this.line.site.runtime.whileReachable(discard(turn));
      }
    });
  }
}
