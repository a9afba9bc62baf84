/**
 * A worker's time under one name, which lasts for one term of its lease.
 *
 * It works in rounds. Each is one write, which settles the jobs that have ended and claims their successors. So a
 * busy worker watches nothing that its jobs change. Only when it is left with room does it join the idle line.
 */
import type PQueue from 'p-queue';
import { Wait } from '../../client/wait.js';
import type { Cancellation } from '../../core/cancellation.js';
import { isRefusal, OutcomeUnknownError } from '../../core/errors.js';
import { Gate } from '../../core/gate.js';
import { FOREVER } from '../../core/limits.js';
import { afterContinuations } from '../../core/platform.js';
import { noop, type Undo } from '../../core/undo.js';
import { isSuspect, type Ledger } from '../../format/executor.js';
import type { JustRead } from '../../synchronizer/cell/combiner.js';
import { attempt, failure, readClaimed, type Ending, type JobRead, type Work } from './attempt.js';
import { whenDue } from './idle.js';
import { claim, settle, type Verdict } from './moves.js';
import type { Presence } from './presence.js';
import { reap } from './reaper.js';
import { sweep } from './shelves.js';
import type { Store } from './store.js';
import type { Transaction } from './transaction.js';

/** What outlasts a shift. */
export interface Crew<In, Out> extends Work<In, Out> {
  readonly store: Store;
  /** One task for each claim, until its function has settled. */
  readonly slots: PQueue;
  /** The work cannot go on. */
  fail(error: unknown): void;
}

interface Ended extends Ending {
  readonly name: string;
  /** The state's count of them, when the job was claimed. */
  readonly revocations: number;
}

/**
 * After a suspect, a worker claims nothing until that has ended, or for this long. Or the jobs that died with a
 * killer would be tried again beside it, until their attempts too had run out.
 */
const PROBATION_MS = 5000;
/** After such a job, its worker's turn at writing is likely to last still. */
const QUICK_MS = 3;
const OVER = Symbol('no longer wanted');

export class Shift<In, Out> {
  readonly #crew: Crew<In, Out>;
  readonly #presence: Presence;
  /** Leaves when the shift is lost. */
  readonly #holding: Wait;
  /** Leaves when it may claim no more. */
  readonly #claiming: Wait;
  #idling: Wait | undefined;
  readonly #stirred = new Gate();
  readonly #roundOver = new Gate();
  readonly #ended: Ended[] = [];
  /** The claims that have not been settled, and one more while some are being made. */
  #open = 0;
  /** Whether there is reason to try for jobs. */
  #looks = true;
  /** Whether the last job to end was quick, and whether the last round got all that it asked for. */
  #areJobsQuick = true;
  #isOnStreak = false;
  #justRead: JustRead<Ledger> | undefined;
  #probation: { readonly name: string; readonly stopTimer: Undo } | undefined;

  constructor(crew: Crew<In, Out>, presence: Presence) {
    this.#crew = crew;
    this.#presence = presence;
    this.#holding = new Wait(presence.site, FOREVER);
    this.#claiming = new Wait(presence.site, FOREVER);
  }

  /** Resolves once it has been lost, or has been stopped and its jobs are settled. A drain waits for that. */
  async run(): Promise<void> {
    const { slots, stop, store } = this.#crew;
    const presence = this.#presence;
    const { incarnation, session, site } = presence;
    const { drain, ended } = site.runtime;
    const look = (): void => this.#look();
    slots.on('next', look);
    drain.enter();
    const undos = [
      ended.onCancel(() => presence.close(this.#open > 0)),
      presence.lost.onCancel((error) => (this.#holding.leave(error), this.#claiming.leave(OVER))),
      stop.onCancel(() => this.#claiming.leave(OVER)),
      this.#claiming.onLeave(() => (this.#idling?.leave(OVER), look())),
    ];
    const begun = presence.begin();
    const work = async (): Promise<void> => {
      await this.#claiming.read(begun);
      void this.#guard(presence.listen());
      // The jobs that a predecessor has left are older than those that wait.
      await this.#claiming.read(
        new Promise<void>(
          (caughtUp) => void this.#guard(reap(store, incarnation, session, this.#claiming, caughtUp)),
        ),
      );
      await this.#rounds();
    };
    await presence.lost.bound(this.#guard(work()));
    presence.lose('its worker has stopped');
    for (const undo of undos) undo();
    slots.off('next', look);
    this.#probation?.stopTimer();
    this.#holding.finish();
    this.#claiming.finish();
    drain.leave();
    await site.runtime.whileReachable(begun.catch(noop).then(() => presence.end()));
  }

  async #rounds(): Promise<void> {
    const { slots } = this.#crew;
    for (;;) {
      // Lets the jobs that end together share a round.
      await afterContinuations();
      const room = this.#claiming.hasLeft || this.#probation ? 0 : slots.concurrency - slots.pending;
      const looks = this.#looks && room > 0;
      this.#looks = false;
      if (room === 0) this.#idling?.leave(OVER);
      if (looks || this.#ended.length > 0) {
        const settled = this.#ended.splice(0).map((ended) => this.#guard(this.#settle(ended)));
        await Promise.all([...settled, room > 0 && this.#guard(this.#fill(room))]);
        this.#roundOver.open();
      } else if (this.#claiming.hasLeft && this.#open === 0) return;
      else {
        if (room > 0 && this.#idling?.hasLeft !== false) void this.#guard(this.#idle());
        await this.#stirred.opened();
      }
    }
  }

  #look(): void {
    this.#looks = true;
    this.#stirred.open();
  }

  async #fill(room: number): Promise<void> {
    const { store } = this.#crew;
    const justRead = this.#justRead;
    this.#justRead = undefined;
    const presence = this.#presence;
    let ahead: { names: string[]; link: Cancellation; reads: JobRead[] } | undefined;
    const readAhead = (names: string[]): void => {
      ahead = { names, link: presence.session.link, reads: names.map((name) => readClaimed(presence, name)) };
      for (const read of ahead.reads) read.catch(noop);
    };
    const move = (tx: Transaction): { names: string[]; revocations: number } => {
      const names = claim(tx, presence.id, room);
      sweep(tx);
      tx.isTentative = true;
      tx.keepsTurn = names.length > 0 || this.#crew.slots.pending > 0;
      // The reads are wasted if another writer comes first, which is unlikely in the middle of a turn.
      if (names.length === 1 || (this.#isOnStreak && this.#areJobsQuick)) tx.onSent = () => readAhead(names);
      return { names, revocations: tx.state.revocations };
    };
    this.#open++;
    try {
      const { names, revocations } = await store.submit(move, this.#claiming, justRead);
      // After a lost reply, those reads may have missed a cancellation that has been heard of since.
      const reads = ahead?.names === names && !ahead.link.cancelled ? ahead.reads : [];
      this.#isOnStreak = names.length === room;
      if (!this.#holding.hasLeft) names.forEach((name, i) => this.#start(name, revocations, reads[i]));
      // At once, since these jobs may be about to block the event loop.
      if (names.length === room) this.#idling?.leave(OVER);
    } catch (error) {
      if (!isRefusal(error, 'NO_NODE') || (await this.#presence.stands())) throw error;
    } finally {
      this.#open--;
    }
  }

  #start(name: string, revocations: number, read: JobRead | undefined): void {
    const crew = this.#crew;
    const endProbation = (): void => {
      if (this.#probation?.name !== name) return;
      this.#probation.stopTimer();
      this.#probation = undefined;
      this.#look();
    };
    if (isSuspect(name))
      this.#probation = {
        name,
        stopTimer: crew.store.site.runtime.platform.after(PROBATION_MS, endProbation),
      };
    this.#open++;
    void crew.slots.add(async () => {
      const ending = await attempt(crew, this.#presence, name, read).catch((error: unknown): Ending => {
        crew.fail(error);
        return { verdict: { is: 'unused' } };
      });
      this.#areJobsQuick = (ending.tookMs ?? 0) < QUICK_MS;
      this.#ended.push({ ...ending, name, revocations });
      endProbation();
    });
  }

  async #settle({ name, verdict, stored, job, revocations }: Ended): Promise<void> {
    const crew = this.#crew;
    const record = (outcome: Verdict): Promise<unknown> =>
      crew.store.submit(
        (tx) => settle(tx, name, outcome, stored && { job: stored, revocations }),
        this.#holding,
      );
    try {
      await record(verdict);
    } catch (error) {
      if (verdict.is === 'completed') crew.report(error, job!);
      const isTooLarge = error instanceof RangeError || isRefusal(error, 'QUOTA_EXCEEDED');
      if (verdict.is === 'unused' || !isTooLarge) throw error;
      await record(failure(error, 'final'));
    } finally {
      this.#open--;
    }
  }

  async #idle(): Promise<void> {
    const { incarnation, session, site } = this.#presence;
    const wait = (this.#idling = new Wait(site, FOREVER));
    const act = (justRead: JustRead<Ledger>): Promise<void> => {
      this.#justRead = justRead;
      this.#look();
      return this.#roundOver.opened();
    };
    await whenDue(incarnation, session, wait, act).finally(() => wait.finish());
  }

  /** What goes wrong in a lost shift does not matter: if it lasts, the next one meets it too. */
  async #guard(work: Promise<unknown>): Promise<void> {
    try {
      await work;
    } catch (error) {
      if (error instanceof OutcomeUnknownError) this.#presence.lose('the outcome of a write is unknown');
      if (error !== OVER && !this.#presence.lost.cancelled) this.#crew.fail(error);
    }
  }
}
