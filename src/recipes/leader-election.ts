import type { Observable } from 'rxjs';
import type { Client } from '../client/client.js';
import type { ExclusiveHold } from '../core/hold.js';
import type { Reader } from '../core/reader.js';
import { siteOf } from '../client/site.js';
import { querying, waiting, type Wait } from '../client/wait.js';
import { checkName, checkOptions } from '../core/arguments.js';
import { onAbort } from '../core/cancellation.js';
import { LEADER } from '../format/contender-name.js';
import { optionLimits, type Limits, type WaitOptions } from '../core/limits.js';
import { decodeCandidate } from '../format/members.js';
import { lockRule } from '../format/rules.js';
import { noop } from '../core/undo.js';
import { follow } from '../observables/follow.js';
import { Line } from '../synchronizer/line/line.js';
import { runHeld, type Holding } from '../synchronizer/hold/body.js';
import { FencedHold } from '../synchronizer/hold/hold.js';
import { behindPredecessor } from '../synchronizer/line/sleeps.js';
import { timeoutsIn } from '../synchronizer/line/timeouts.js';

/** The options of an election. */
export interface ElectionOptions {
  /** How this candidate is known to others. Default: the client's name. */
  readonly id?: string | undefined;
}

interface Term extends Holding<FencedHold> {
  /** Whether its function was told to stop, so that what it gave does not count. */
  wasCutShort(): boolean;
}

/** One leader at a time among processes. Candidates take over in the order they stood. */
export class LeaderElection {
  /** The leader's id, or `null` while there is none: now, and after each change. A non-candidate may subscribe. */
  readonly leader$: Observable<string | null>;
  readonly #line: Line;

  /** Does no I/O, and does not stand: `lead` does. */
  constructor(client: Client, path: string, options?: ElectionOptions) {
    const site = siteOf(client, path, this);
    const id = checkName('id', checkOptions(options, 'id').id ?? site.runtime.settings.name);
    this.#line = new Line<unknown>(
      site,
      { family: LEADER.family, rule: lockRule, sleep: behindPredecessor },
      { fair: true, fields: { id } },
    );
    this.leader$ = follow(site.runtime, `leader ${site.path}`, (reader) => this.#readLeader(reader));
  }

  /**
   * Stands, runs `fn` once elected, steps down when it settles, and gives its result.
   *
   * `fn` should stop when `hold.signal` aborts, which it does before a successor starts. If leadership was
   * lost, what `fn` returned or threw is dropped, and this stands again. The `signal` option withdraws the
   * candidate: it aborts `hold.signal` too, and this rejects with its reason once `fn` has settled.
   * The `timeout` option bounds each wait to be elected.
   *
   * A `close({ drain })` aborts `hold.signal` at once, but the hold stays valid until `fn` has settled. This then
   * rejects with `ClosedError`.
   */
  async lead<T>(fn: (hold: ExclusiveHold) => T | PromiseLike<T>, options?: WaitOptions): Promise<T> {
    const limits: Limits = { ...optionLimits(options), inDrain: 'refused' };
    for (;;) {
      let term: Term | undefined;
      try {
        const result = await runHeld<ExclusiveHold, T>(
          this.#line.site.runtime,
          fn,
          async () => (term = await this.#stand(limits)),
        );
        if (!term!.wasCutShort()) return result;
      } catch (error) {
        if (!term?.wasCutShort()) throw error;
      }
    }
  }

  /** The leader's id, or `null` if there is none. */
  getLeader(): Promise<string | null> {
    return querying(this.#line.site, (session) => this.#readLeader(session));
  }

  async #stand(limits: Limits): Promise<Term> {
    const line = this.#line;
    const { signal } = limits;
    const elected = (wait: Wait): ReturnType<Line['acquire']> => line.acquire(LEADER, wait);
    const grant = await waiting(line.site, limits, elected, timeoutsIn(line, 'exclusive'));
    const hold = new FencedHold(grant);
    let isDraining = false;
    const undos = [
      signal ? onAbort(signal, () => grant.lost.cancel(signal.reason)) : noop,
      line.site.runtime.drain.begun.onCancel((reason) => {
        isDraining = true;
        FencedHold.abort(hold, reason);
      }),
    ];
    const release = (): Promise<void> => {
      for (const undo of undos) undo();
      return hold.release();
    };
    return {
      hold,
      grant,
      release,
      wasCutShort: () => isDraining || grant.lost.cancelled || grant.entry.lost.cancelled,
    };
  }

  async #readLeader(reader: Reader): Promise<string | null> {
    const line = this.#line;
    for (;;) {
      const [head] = (await line.view(reader)).contenders;
      if (!head) return null;
      const path = `${line.path}/${head.name}`;
      const node = await reader.peek('getData', path);
      if (node) return decodeCandidate(path, node.data);
    }
  }
}
