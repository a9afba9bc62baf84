import { lookingOut, type Lookout } from '../../client/lookout.js';
import type { Reader } from '../../client/replies.js';
import type { Wait } from '../../client/wait.js';
import type { Claim } from '../../format/contender-name.js';
import { Line, type LineOptions } from '../line/line.js';
import type { Incarnation } from './incarnation.js';

/** An update that may have to wait for the state to allow it. */
export interface Guarded<R> {
  readonly line: Line;
  readonly claim: Claim;
  /** Whether it is worth an attempt. It must read, through `reader`, all that could change the answer. */
  isPossible(reader: Reader): Promise<boolean>;
  /** Gives `undefined` if it turns out not to be possible. */
  attempt(): Promise<R | undefined>;
}

/**
 * A line for one incarnation's waiters. Only its head reads the state, so behind a later incarnation's waiter
 * nobody would hear of a `destroy()`. It stands outside the incarnation's folder, which joining must not revive.
 */
export function waitingLine(
  { site, id }: Pick<Incarnation<object>, 'site' | 'id'>,
  name: string,
  options: LineOptions,
): Line {
  return new Line(site, { ...options, subfolder: `~${name}-${id}` });
}

/**
 * Queues in a line, and at its head watches the state until the update succeeds. So a change wakes one
 * waiter, and waiters are served in order. The line only orders them: the cell's compare-and-set keeps the
 * state right even if two come to think that they are at the head.
 */
export async function waitToUpdate<R>(guarded: Guarded<R>, wait: Wait): Promise<R> {
  const { line, claim } = guarded;
  const { runtime } = line.folder;
  const atHead = async (lookout: Lookout): Promise<R> => {
    for (;;) {
      if (await wait.race(guarded.isPossible(lookout))) {
        const result = await guarded.attempt();
        if (result !== undefined) return result;
      }
      wait.attempted();
      await lookout.next(wait);
    }
  };
  return runtime.acrossSessions(async () => {
    const turn = await line.acquire(claim, wait);
    try {
      return await lookingOut(turn.ticket.node.session, atHead);
    } finally {
      await runtime.whileReachable(turn.discard());
    }
  }, wait);
}
