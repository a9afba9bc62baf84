/** The wait of a call that has an owner around it. Nothing tells us when a holder comes to await a call, so it looks. */
import type { Site } from '../../client/site.js';
import { Wait } from '../../client/wait.js';
import type { Cancellation } from '../../core/cancellation.js';
import { warn } from '../../core/diagnostics.js';
import { IllegalMonitorStateError } from '../../core/errors.js';
import { FOREVER } from '../../core/limits.js';
import { afterContinuations } from '../../core/platform.js';
import { noop, type Undo } from '../../core/undo.js';
import { discard } from '../../synchronizer/hold/grant.js';
import { LONG_WAIT_MS } from '../../synchronizer/hold/object-holds.js';
import { linked } from '../../synchronizer/hold/trace.js';
import type { LineGrant } from '../../synchronizer/line/line-grant.js';
import type { Behind, Caller, Verdict } from './caller.js';
import type { LockHold, Owner, Side } from './owner.js';

const LONGEST_PAUSE_MS = 250;

const OUT_OF_SIGHT =
  'this call has waited 5 s behind a hold that encloses it, whose holder is not seen to await it. If the holder does wait for it, wrap it in hold.run to re-enter; if not, wrap it in Task.run to wait without limit';
const BEHIND_A_BRANCH =
  'a branch of a Promise.all has waited 5 s behind the lock() of another. Branches take turns, so each must unlock before it ends.';

/** The lock objects that have given that warning. */
const warned = new WeakSet<Site>();

/** The part of a call's wait that it spends in the line. The call can leave the line, and go on. */
class WaitInLine extends Wait {
  readonly #whole: Wait;

  constructor(site: Site, whole: Wait) {
    super(site, FOREVER);
    this.#whole = whole;
  }

  override get call(): Wait {
    return this.#whole;
  }

  override get isTry(): boolean {
    return this.#whole.isTry;
  }

  override park<T>(sleep: (stop: Cancellation) => T): T {
    this.#whole.park(noop);
    return super.park(sleep);
  }
}

type InLine =
  | { readonly is: 'not queued' }
  | { readonly is: 'queued'; readonly wait: Wait }
  | { readonly is: 'granted'; readonly grant: LineGrant }
  | { readonly is: 'failed'; readonly error: unknown };

const NOT_QUEUED: InLine = { is: 'not queued' };

export class NestedWait {
  readonly #site: Site;
  readonly #wait: Wait;
  readonly #caller: Caller;
  #inLine = NOT_QUEUED;
  /** An owner that has lost the lock to this call, but whose code runs on. */
  #outrun: Owner | undefined;
  /** Before the first pause a trace would be that of the caller's caller. */
  #trace: 'too early' | 'stale' | 'due' = 'too early';
  #earlyPauses = 0;
  #pauseMs = 1;
  #stopPause: Undo | undefined;
  #stopWatching: Undo | undefined;
  #behind: { readonly hold: LockHold; readonly stopTimer: Undo; isOverdue: boolean } | undefined;
  #wake: () => void = noop;

  /** Call `finish()` when the call has entered or failed. */
  constructor(site: Site, wait: Wait, caller: Caller) {
    this.#site = site;
    this.#wait = wait;
    this.#caller = caller;
  }

  /** Whether the call has had its chance to be seen at once, which no timeout cuts short. */
  get hasLookedEarly(): boolean {
    return this.#earlyPauses >= (this.#caller.isAwaited ? 1 : 2);
  }

  /** An old trace is good enough to go on waiting by, which spares a crowd of siblings one at every turn. */
  judge(side: Side): Verdict {
    if (this.#trace !== 'due') {
      const verdict = this.#caller.judge(side);
      if (this.#trace === 'too early' || verdict.is === 'stranger' || 'hold' in verdict) return verdict;
    }
    this.#trace = 'stale';
    this.#caller.look();
    return this.#caller.judge(side);
  }

  /** Throws if the line has failed, or if the caller has left and has no node any more. */
  throwIfFailed(): void {
    if (this.#inLine.is === 'failed') throw this.#inLine.error;
    if (this.#inLine.is === 'not queued') this.#wait.throwIfLeft();
  }

  takeGrant(): LineGrant | undefined {
    const inLine = this.#inLine;
    if (inLine.is !== 'granted') return undefined;
    this.#inLine = NOT_QUEUED;
    return inLine.grant;
  }

  /**
   * There are two of these: one for the promises of async functions to be linked, and one for thenables, which take
   * longer. Neither needs a timer, since tests fake them.
   */
  earlyPause(): Promise<void> {
    this.#trace = 'due';
    return this.#earlyPauses++ === 0 ? linked() : afterContinuations();
  }

  /** Resolves when there may be something new to judge. With `acquire` the call stands in the line meanwhile. */
  pause(behind: Behind | undefined, acquire?: (wait: Wait) => Promise<LineGrant>): Promise<void> {
    if (behind && !this.hasLookedEarly) return this.earlyPause();
    if (behind && this.#inLine.is === 'granted') this.#outrun = behind.owner;
    this.#standBehind(behind);
    if (behind && (behind.isEnclosed || behind.owner === this.#outrun)) this.leaveLine();
    else if (acquire) this.#queue(acquire);
    if (this.#trace === 'too early') this.#trace = 'stale';
    return this.#sleep();
  }

  leaveLine(): void {
    const inLine = this.#inLine;
    this.#inLine = NOT_QUEUED;
    if (inLine.is === 'queued') inLine.wait.leave(undefined);
    if (inLine.is === 'granted') void discard(inLine.grant);
  }

  finish(): void {
    this.leaveLine();
    this.#stopPause?.();
    this.#stopWatching?.();
    this.#time(undefined);
  }

  #queue(acquire: (wait: Wait) => Promise<LineGrant>): void {
    if (this.#inLine.is !== 'not queued' || this.#wait.hasLeft) return;
    const wait = new WaitInLine(this.#site, this.#wait);
    const queued = (this.#inLine = { is: 'queued', wait });
    const stopListening = this.#wait.onLeave((reason) => wait.leave(reason));
    const settle = (outcome: InLine): void => {
      stopListening();
      wait.finish();
      if (this.#inLine === queued) {
        this.#inLine = outcome;
        this.#wake();
      } else if (outcome.is === 'granted') void discard(outcome.grant);
    };
    acquire(wait).then(
      (grant) => settle({ is: 'granted', grant }),
      (error: unknown) => settle({ is: 'failed', error }),
    );
  }

  /** The call may time out here, or be refused. */
  #standBehind(verdict: Behind | undefined): void {
    const { platform } = this.#site.runtime;
    const isOutOfSight = verdict?.is === 'out of sight';
    const hold = isOutOfSight || verdict?.hold.isScoped === false ? verdict.hold : undefined;
    if (verdict) this.#wait.park(noop);
    if (hold !== this.#behind?.hold) this.#time(hold);
    if (this.#behind?.isOverdue) {
      if (isOutOfSight) this.#wait.leave(new IllegalMonitorStateError(OUT_OF_SIGHT, this.#site));
      else if (!warned.has(this.#site)) {
        warned.add(this.#site);
        warn('BRANCH_HOLD', `${this.#site.path}: ${BEHIND_A_BRANCH}`);
      }
    }
    if (!verdict || (!isOutOfSight && this.#caller.isAwaited)) return;
    this.#stopPause ??= platform.shortly(this.#pauseMs, () => {
      this.#stopPause = undefined;
      this.#pauseMs = Math.min(2 * this.#pauseMs, LONGEST_PAUSE_MS);
      this.#lookAgain();
    });
  }

  async #sleep(): Promise<void> {
    let stopListening = noop;
    await new Promise<void>((wake) => {
      this.#wake = wake;
      // The watch outlasts a pause, so that siblings wake in the order of their calls.
      this.#stopWatching ??= this.#caller.onChange(() => {
        this.#stopWatching?.();
        this.#stopWatching = undefined;
        this.#wake();
      });
      // In the line it is the line that answers, once the node has gone.
      if (this.#inLine.is !== 'queued') stopListening = this.#wait.onLeave(() => wake());
    });
    stopListening();
  }

  #time(hold: LockHold | undefined): void {
    this.#behind?.stopTimer();
    const overdue = (): void => {
      this.#behind!.isOverdue = true;
      this.#lookAgain();
    };
    this.#behind = hold && {
      hold,
      stopTimer: this.#site.runtime.platform.after(LONG_WAIT_MS, overdue),
      isOverdue: false,
    };
  }

  #lookAgain(): void {
    this.#trace = 'due';
    this.#wake();
  }
}
