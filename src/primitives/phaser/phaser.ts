import { distinctUntilChanged, map, type Observable } from 'rxjs';
import { isDeepStrictEqual } from 'node:util';
import type { Client } from '../../client/client.js';
import { siteOf } from '../../client/site.js';
import { calling, trying, waiting, type Wait } from '../../client/wait.js';
import { checkInteger, MIN_INT } from '../../core/arguments.js';
import { afterPart, IllegalStateError } from '../../core/errors.js';
import { FOREVER, javaLimits, type AbortOptions } from '../../core/limits.js';
import type { TimeUnit } from '../../core/time-unit.js';
import { MAX_PARTIES, nextPhase, PHASER, terminated, type Phases } from '../../format/phaser.js';
import { Cell } from '../../synchronizer/cell/cell.js';
import type { Incarnation } from '../../synchronizer/cell/incarnation.js';
import { Advances, type Applied, type Transition } from './advances.js';

/** A phaser at one moment. */
export interface PhaserState {
  /** The current phase, which is negative once the phaser has ended. */
  readonly phase: number;
  /** How many parties are registered. */
  readonly registered: number;
  /** How many of them have arrived at this phase. */
  readonly arrived: number;
  /** How many have yet to. */
  readonly unarrived: number;
  /** Whether it has ended. */
  readonly terminated: boolean;
}

/** To ignore these would leave a wait without its bound, or a phase to end too soon. */
function refuse(extra: readonly unknown[], message: string): void {
  if (extra.some((argument) => argument !== undefined)) throw new TypeError(message);
}

/**
 * A barrier whose parties may come and go, in any processes. As in Java, parties are a count: anyone may arrive
 * for anyone else, and one that crashes is waited for until someone does.
 */
export class Phaser {
  /** The state: now, and after each change. */
  readonly state$: Observable<PhaserState>;
  readonly #cell: Cell<Phases>;
  readonly #advances: Advances;
  #seen: Phases;

  /** Does no I/O. `parties`, or 0, counts only if this object creates the phaser. Without it, looking and waiting create nothing. */
  constructor(client: Client, path: string, parties?: number) {
    const site = siteOf(client, path, this);
    const count = parties === undefined ? 0 : checkInteger('parties', parties, 0, MAX_PARTIES);
    this.#seen = { phase: 0, parties: count, unarrived: count, lingers: true };
    this.#cell = new Cell(site, PHASER, { initial: this.#seen, onlyWritesCreate: parties === undefined });
    this.#advances = new Advances(this.#cell, {
      overrides: () => this.onAdvance !== Phaser.prototype.onAdvance,
      onAdvance: (phase, registered) => this.onAdvance(phase, registered),
      saw: (state) => this.#show(state),
    });
    this.state$ = this.#cell.states().pipe(
      map((state) => this.#show(state)),
      distinctUntilChanged<PhaserState>(isDeepStrictEqual),
    );
  }

  /** Adds a party, and gives the phase at which it must first arrive. While `onAdvance` runs, it waits. */
  register(): Promise<number>;
  async register(...extra: unknown[]): Promise<number> {
    refuse(extra, 'register takes no argument: for several parties, use bulkRegister');
    return this.bulkRegister(1);
  }

  /** Like `register`, for this many parties. More than 65,535 in all is an `IllegalStateError`. */
  async bulkRegister(parties: number): Promise<number> {
    if (checkInteger('parties', parties, 0) === 0) return this.getPhase();
    const { site } = this.#cell;
    for (;;) {
      const { before } = await this.#change((state) => {
        if (state.parties + parties > MAX_PARTIES) {
          const message = `a phaser takes at most ${MAX_PARTIES} parties, but would have ${state.parties + parties}`;
          throw new IllegalStateError(message, site);
        }
        if (state.phase < 0 || state.advancer) return state;
        return { ...state, parties: state.parties + parties, unarrived: state.unarrived + parties };
      });
      if (!before.advancer) return before.phase;
      await this.#passed(before);
    }
  }

  /**
   * Counts one arrival, exactly once even if a reply is lost, and gives its phase. It waits for no other party.
   * The last arrival resolves when the phase has advanced. With no party unarrived it is an `IllegalStateError`.
   */
  arrive(): Promise<number> {
    return this.#arrive(0);
  }

  /** Like `arrive`, and later phases have one party fewer. */
  arriveAndDeregister(): Promise<number> {
    return this.#arrive(1);
  }

  /** Arrives, waits for the others, and gives the new phase. For a timeout, use `arrive` and `awaitAdvanceInterruptibly`. */
  arriveAndAwaitAdvance(): Promise<number>;
  async arriveAndAwaitAdvance(...extra: unknown[]): Promise<number> {
    refuse(
      extra,
      'arriveAndAwaitAdvance takes no timeout or signal: use arrive and awaitAdvanceInterruptibly',
    );
    return waiting(this.#cell.site, FOREVER, (wait) =>
      // From before the arrival, since the first party to pass may destroy the phaser.
      this.#cell.attending(wait, async (incarnation) => {
        const { before, after, running } = await this.#apply(incarnation, wait, this.#arrival(0));
        if (before.phase < 0) return before.phase;
        const phase = await this.#passedAfterArrival(before, running ?? after);
        // As in Java, the last party gets the next number even if its own advance has ended the phaser.
        const next = nextPhase(before.phase);
        return before.unarrived === 1 && phase === next + MIN_INT ? next : phase;
      }),
    );
  }

  /** Waits while the phase is `phase`, and gives the one that it then finds. A negative `phase` is given back. */
  awaitAdvance(phase: number): Promise<number>;
  async awaitAdvance(phase: number, ...extra: unknown[]): Promise<number> {
    refuse(extra, 'awaitAdvance takes no timeout or signal: use awaitAdvanceInterruptibly');
    return this.awaitAdvanceInterruptibly(phase);
  }

  /** Like `awaitAdvance`, with a signal. Aborting changes nothing about the phaser. */
  awaitAdvanceInterruptibly(phase: number, options?: AbortOptions): Promise<number>;
  /** The same, but rejects with `TimeoutError` when the time runs out. */
  awaitAdvanceInterruptibly(
    phase: number,
    timeout: number,
    unit: TimeUnit,
    options?: AbortOptions,
  ): Promise<number>;
  async awaitAdvanceInterruptibly(phase: number, ...args: unknown[]): Promise<number> {
    const { site } = this.#cell;
    const limits = javaLimits(args, FOREVER);
    if (checkInteger('phase', phase, MIN_INT) < 0) return phase;
    // As in Java, a call that need not wait does not mind its signal.
    const state =
      limits.signal?.aborted && (await trying(site, { timeoutMs: 0 }, (wait) => this.#look(wait)));
    if (state && state.phase !== phase) return state.phase;
    return waiting(site, limits, (wait) => this.#advances.passed(phase, wait));
  }

  /** Ends the phaser, and lets all its waiters go with a negative phase. The numbers of parties stay. */
  async forceTermination(): Promise<void> {
    await this.#change((state) => (state.phase < 0 ? state : terminated(state)));
  }

  /** The current phase. It wraps to 0 after 2^31 - 1, and has -2^31 added once the phaser has ended. */
  async getPhase(): Promise<number> {
    return (await this.#look()).phase;
  }

  /** How many parties are registered. */
  async getRegisteredParties(): Promise<number> {
    return (await this.#look()).registered;
  }

  /** How many of them have arrived at the current phase. */
  async getArrivedParties(): Promise<number> {
    return (await this.#look()).arrived;
  }

  /** How many have yet to arrive at the current phase. */
  async getUnarrivedParties(): Promise<number> {
    return (await this.#look()).unarrived;
  }

  /** Whether it has ended. */
  async isTerminated(): Promise<boolean> {
    return (await this.#look()).terminated;
  }

  /**
   * Removes the phaser from ZooKeeper. Objects that have used it get `DestroyedError`, and so do its waiters,
   * unless their phase had ended.
   */
  destroy(): Promise<void> {
    return this.#cell.destroy();
  }

  /** The state that this object last saw. It makes no request. */
  toString(): string {
    const { phase, parties, unarrived } = this.#seen;
    return `Phaser(${this.#cell.site.path})[phase = ${phase} parties = ${parties} arrived = ${parties - unarrived}, as last seen]`;
  }

  /**
   * Override it to act between phases, and give true to end the phaser. By default that ends when no party is left.
   *
   * - It may be async. It runs in the process of the last arrival, before anyone passes.
   * - If that process dies or is cut off, a waiting one runs it, so it may run more than once for a phase.
   * - If it throws, the call that ran it rejects, the phase stays, and a waiting call runs it again.
   */
  protected onAdvance(phase: number, registeredParties: number): boolean | Promise<boolean>;
  protected onAdvance(_phase: number, registeredParties: number): boolean | Promise<boolean> {
    return registeredParties === 0;
  }

  async #arrive(leaving: number): Promise<number> {
    const { before, after, running } = await this.#change(this.#arrival(leaving));
    // If this process was cut off meanwhile, another may be running `onAdvance` in its place.
    if (after.advancer) await this.#passedAfterArrival(before, running);
    return before.phase;
  }

  #arrival(leaving: number): Transition {
    return (state, end) => {
      const { phase, parties, unarrived } = state;
      if (phase < 0) return state;
      if (unarrived === 0) {
        const message = state.advancer
          ? `every party has arrived at phase ${phase}, and onAdvance has yet to finish; call awaitAdvance(${phase}) first`
          : 'no party is registered, so none can arrive';
        throw new IllegalStateError(message, this.#cell.site);
      }
      const next = { ...state, parties: parties - leaving, unarrived: unarrived - 1 };
      return unarrived === 1 ? end(next) : next;
    };
  }

  #change(transition: Transition): Promise<Applied> {
    return calling(this.#cell.site, async (wait) =>
      this.#apply(await this.#cell.attach(wait), wait, transition),
    );
  }

  #apply(incarnation: Incarnation<Phases>, wait: Wait, transition: Transition): Promise<Applied> {
    return wait.outcome(this.#advances.apply(incarnation, wait, transition));
  }

  /** Waits for the end of the phase of `state`, after which it has seen `since`. */
  async #passed(state: Phases, since: Phases = state): Promise<number> {
    if (since.phase !== state.phase) return since.phase;
    return waiting(this.#cell.site, FOREVER, (wait) => this.#advances.passed(state.phase, wait, since));
  }

  async #passedAfterArrival(state: Phases, since: Phases | Promise<Phases> | undefined): Promise<number> {
    try {
      return await this.#passed(state, await since);
    } catch (error) {
      throw afterPart(this.#cell.site.path, 'the party has arrived', error);
    }
  }

  async #look(wait?: Wait): Promise<PhaserState> {
    return this.#show(await this.#cell.get(wait));
  }

  #show(state: Phases): PhaserState {
    const { phase, parties, unarrived } = (this.#seen = state);
    return { phase, registered: parties, arrived: parties - unarrived, unarrived, terminated: phase < 0 };
  }
}
