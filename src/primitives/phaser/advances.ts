/**
 * How a phase ends, and how callers wait for that. format/phaser.ts has the layout.
 *
 * With the default `onAdvance`, the last arrival's write is the advance. An override may do anything, so that write
 * instead names an advancer and creates its ephemeral node, and a second write advances. A waiter that finds the node
 * gone names itself in the same way. Only the advancer that the state names may advance, so a phase ends once, by
 * the verdict of one finished run.
 */
import { AsyncLocalStorage } from 'node:async_hooks';
import { merge, Observable } from 'rxjs';
import type { Session } from '../../client/session.js';
import { creation, removeOwn } from '../../client/tree.js';
import { waiting, type Wait } from '../../client/wait.js';
import type { Write } from '../../core/connection.js';
import { DestroyedError, IllegalStateError, OutcomeUnknownError } from '../../core/errors.js';
import { FOREVER } from '../../core/limits.js';
import type { Reader } from '../../core/reader.js';
import { noop } from '../../core/undo.js';
import { advanced, advancerPath, type Phases } from '../../format/phaser.js';
import { firstMatch } from '../../observables/first-match.js';
import type { Cell } from '../../synchronizer/cell/cell.js';
import type { Incarnation } from '../../synchronizer/cell/incarnation.js';
import { runBody } from '../../synchronizer/hold/body.js';

/** How long an object with the default `onAdvance` leaves an abandoned advance to those that override it. */
const DEFERENCE_MS = 1000;

/** What the phaser object brings. */
export interface Host {
  overrides(): boolean;
  onAdvance(phase: number, parties: number): unknown;
  saw(state: Phases): void;
}

/** What waiters look at. */
interface Passage extends Phases {
  /** The advancer's node has gone. */
  readonly isAbandoned?: boolean;
}

export interface Applied {
  readonly before: Phases;
  readonly after: Phases;
  /** The run of `onAdvance` that the change has begun. It gives the state that it left or found. */
  readonly running?: Promise<Phases>;
}

/** `end` gives the state in which this object ends a phase, or sets about it. */
export type Transition = (state: Phases, end: (complete: Phases) => Phases) => Phases;

/** The run of `onAdvance` that is making the current call. The folder is cleared for what outlives the run. */
const runOf = new AsyncLocalStorage<{ folder: string | undefined }>();

async function readPassage(incarnation: Incarnation<Phases>, reader: Reader): Promise<Passage> {
  const { state } = await incarnation.readAtBell(reader);
  if (!state.advancer) return state;
  const node = await reader.read('exists', advancerPath(incarnation.folder, state.advancer));
  return { ...state, isAbandoned: !node };
}

/** For a step whose caller looks again, and then learns how the phase has ended. */
function unlessUnsettled(error: unknown): undefined {
  if (error instanceof OutcomeUnknownError || error instanceof DestroyedError) return undefined;
  throw error;
}

export class Advances {
  readonly #cell: Cell<Phases>;
  readonly #host: Host;
  readonly #passages: Observable<Passage>;
  /** The abandoned advance that it last saw. Its deference outlasts a wait with a short timeout. */
  #deferring: { readonly advancer: string | undefined; readonly untilMs: number } | undefined;

  constructor(cell: Cell<Phases>, host: Host) {
    this.#cell = cell;
    this.#host = host;
    this.#passages = cell.stream<Passage>('passage', readPassage, cell.initial);
  }

  /** Changes the state. An advance that this sets about goes on although the caller leaves, since others wait for it. */
  async apply(incarnation: Incarnation<Phases>, wait: Wait, transition: Transition): Promise<Applied> {
    const { runtime } = incarnation.site;
    const advancer = runtime.platform.uuid().slice(-12);
    const node = advancerPath(incarnation.folder, advancer);
    const end = (state: Phases): Phases =>
      this.#host.overrides()
        ? { ...state, advancer }
        : advanced(state, Boolean(this.#host.onAdvance(state.phase, state.parties)));
    const { before, after, session } = await this.#cell.submit((state, current) => {
      const next = transition(state, end);
      const writes: Write[] = next.advancer === advancer ? [creation(runtime, node, 'ephemeral')] : [];
      if (next.phase !== state.phase || next.advancer !== state.advancer) writes.push(incarnation.ring());
      const result = { before: state, after: next, session: current };
      return { result, state: next, writes };
    }, wait);
    this.#host.saw(after);
    if (after.advancer !== advancer) return { before, after };
    if (!session.lease.isValid()) {
      // After an outage or a pause another may have taken over, and the parties may be phases ahead.
      void removeOwn(session, node);
      return { before, after };
    }
    const running = this.#run(incarnation, after, session, wait);
    running.catch(noop);
    return { before, after, running };
  }

  /** Waits until the phase is another than `phase`, and gives that. `seen` saves it a look. */
  async passed(phase: number, wait: Wait, seen?: Phases): Promise<number> {
    const cell = this.#cell;
    const isNews = (state: Passage): boolean => {
      this.#host.saw(state);
      return state.phase !== phase || (state.isAbandoned === true && this.#mayTakeOver(state));
    };
    let state: Passage = seen ?? (await cell.query(readPassage, wait)) ?? cell.initial;
    const run = runOf.getStore();
    if (run?.folder && state.phase === phase && run.folder === (await cell.find(wait))?.folder)
      throw new IllegalStateError('onAdvance cannot register or wait: it would wait for itself', cell.site);
    for (;;) {
      state = await cell.until(isNews, wait, { seen: state, states: this.#passages });
      if (state.phase !== phase) return state.phase;
      const abandoned = state;
      const left = await cell.attending(wait, (incarnation) => this.#takeOver(incarnation, abandoned, wait));
      state = left ?? { ...abandoned, isAbandoned: false };
    }
  }

  /** The default `onAdvance` must not wave through a phase that an override has refused. */
  #mayTakeOver({ threw }: Phases): boolean {
    return !threw || this.#host.overrides();
  }

  async #takeOver(
    incarnation: Incarnation<Phases>,
    { advancer }: Phases,
    wait: Wait,
  ): Promise<Phases | undefined> {
    if (!this.#host.overrides() && !(await this.#staysAbandoned(advancer, wait))) return undefined;
    const claiming = this.apply(incarnation, wait, (state, end) =>
      state.advancer === advancer && this.#mayTakeOver(state) ? end(state) : state,
    );
    const applied = await wait.read(claiming.catch(unlessUnsettled));
    const running = applied?.running;
    return running ? wait.park((stop) => stop.race(running)) : applied?.after;
  }

  /** Gives those that override `onAdvance` their time, and false as soon as one has taken over. */
  async #staysAbandoned(advancer: string | undefined, wait: Wait): Promise<boolean> {
    const { platform } = this.#cell.site.runtime;
    if (this.#deferring?.advancer !== advancer)
      this.#deferring = { advancer, untilMs: platform.now() + DEFERENCE_MS };
    const leftMs = this.#deferring!.untilMs - platform.now();
    if (leftMs <= 0) return true;
    const timeUp = new Observable<true>((subscriber) => platform.after(leftMs, () => subscriber.next(true)));
    const news = merge(timeUp, this.#passages);
    const isOver = (seen: Passage | true): boolean => seen === true || seen.advancer !== advancer;
    return (await wait.park((stop) => firstMatch(news, isOver, stop)).catch(unlessUnsettled)) === true;
  }

  /** `session` owns the advancer's node, and `caller` is the wait of the call that began the run. */
  async #run(
    incarnation: Incarnation<Phases>,
    begun: Phases,
    session: Session,
    caller: Wait,
  ): Promise<Phases> {
    const { site, folder } = incarnation;
    const { runtime } = site;
    const conclude = async (next: (state: Phases) => Phases): Promise<Phases> => {
      const applied = await waiting(site, { ...FOREVER, inDrain: 'works' }, (wait) =>
        this.apply(incarnation, wait, (state) => (state.advancer === begun.advancer ? next(state) : state)),
      ).catch(unlessUnsettled);
      return applied?.after ?? begun;
    };
    const run: { folder: string | undefined } = { folder };
    // A drain waits for the advance too, or someone else would have to run it again.
    runtime.drain.enter();
    try {
      let ends: unknown;
      try {
        ends = await runOf.run(run, () =>
          runBody(runtime, () => this.#host.onAdvance(begun.phase, begun.parties)),
        );
      } catch (error) {
        if (caller.hasLeft) process.emitWarning(`${site.path}: onAdvance threw ${String(error)}`);
        // If this fails, the caller still needs the error of its own code.
        await runtime.whileReachable(conclude((state) => ({ ...state, threw: true })).then(noop, noop));
        throw error;
      }
      return await conclude((state) => advanced(state, Boolean(ends)));
    } finally {
      run.folder = undefined;
      void removeOwn(session, advancerPath(folder, begun.advancer!));
      runtime.drain.leave();
    }
  }
}
