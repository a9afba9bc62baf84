/** Java's own semaphore: a counter in a cell, which anyone may raise. */
import { distinctUntilChanged, map, type Observable } from 'rxjs';
import type { Site } from '../../client/site.js';
import type { Wait } from '../../client/wait.js';
import { UnsupportedOperationError } from '../../core/errors.js';
import type { Reader } from '../../core/reader.js';
import type { Snapshot } from '../../format/cell.js';
import { permitsClaim } from '../../format/contender-name.js';
import type { Contender } from '../../format/line.js';
import { SEMAPHORE, type Counter } from '../../format/semaphore.js';
import { Cell } from '../../synchronizer/cell/cell.js';
import type { Step } from '../../synchronizer/cell/combiner.js';
import type { Incarnation } from '../../synchronizer/cell/incarnation.js';
import { WaitingLine } from '../../synchronizer/cell/waiting-line.js';
import type { Holding } from '../../synchronizer/hold/body.js';
import type { Task } from '../../synchronizer/hold/task.js';
import type { View } from '../../synchronizer/line/policy.js';
import { Roster } from '../../synchronizer/line/roster.js';
import { checkMode, checkNoOverflow, checkSize, type Permits, type SemaphoreState } from './permits.js';

function waitersOf(incarnation: Incarnation<Counter>): WaitingLine {
  return new WaitingLine(
    incarnation,
    { name: 'waiters', family: 'Semaphore', fair: true },
    async ({ permits }, reader) => (await incarnation.read(reader)).state.available >= permits,
  );
}

/** For how long one object's unfair callers take permits that the first waiter could have had. */
const PASSING_MS = 100;

export class OwnerlessPermits implements Permits {
  readonly state$: Observable<SemaphoreState>;
  readonly #cell: Cell<Counter>;
  readonly #size: number;
  readonly #fair: boolean;
  /** The waiter that it last passed, and when it first did. */
  #passed: { readonly name: string; readonly sinceMs: number } | undefined;
  /** With a transaction at or after which that was so, since a stream may lag behind a write. */
  #seen: { readonly available: number; readonly zxid: bigint };
  /** The state that it attached to, until its own number has been found to agree with that. */
  #unchecked: Snapshot<Counter> | undefined;

  constructor(site: Site, size: number, fair: boolean) {
    this.#size = size;
    this.#fair = fair;
    this.#seen = { available: size, zxid: 0n };
    this.#cell = new Cell<Counter>(site, SEMAPHORE, {
      initial: { leased: false, size, first: size, available: size },
      check: (stored) => {
        checkMode(site, stored.state, false);
        this.#unchecked = stored;
      },
    });
    let roster: Roster<unknown> | undefined;
    const read = async (
      incarnation: Incarnation<Counter>,
      reader: Reader,
    ): Promise<SemaphoreState & { zxid: bigint }> => {
      roster ??= new Roster(waitersOf(incarnation).line);
      const [{ participants }, { state, stat }] = await Promise.all([
        roster.readParticipants(reader),
        incarnation.read(reader),
      ]);
      const waiters = [...participants.holders, ...participants.waiters];
      return { holders: [], waiters, permits: state.size, available: state.available, zxid: stat.mzxid };
    };
    this.state$ = this.#cell
      .stream('semaphore', read, {
        holders: [],
        waiters: [],
        permits: size,
        available: size,
        zxid: 0n,
      })
      .pipe(
        map(({ zxid, ...state }) => (this.#note(state.available, zxid), state)),
        // As text, since a subscriber may change what it was given.
        distinctUntilChanged(
          (a, b) => a === b,
          (state) => JSON.stringify(state),
        ),
      );
  }

  async acquire(permits: number, wait: Wait): Promise<Holding<undefined>> {
    if (wait.limits.maxHoldMs !== undefined)
      throw new UnsupportedOperationError(
        'ownerless permits have no hold for maxHold to end',
        this.#cell.site,
      );
    const incarnation = await this.#cell.attach(wait);
    if (this.#unchecked) await this.#checkSize(incarnation, wait);
    const attempt = (mayTake?: (available: number) => boolean): Promise<true | undefined> =>
      this.#update<true | undefined>(
        (state) =>
          state.available < permits || mayTake?.(state.available) === false
            ? { result: undefined }
            : { result: true, state: this.#add(state, -permits) },
        wait,
      );
    // As in Java, an untimed try pays no heed to the queue, fair or not.
    const [head] =
      wait.limits.timeoutMs === 'once'
        ? []
        : (await wait.query((session) => this.#readWaiters(incarnation, session))).contenders;
    const isTaken = head
      ? !this.#fair && (await attempt((free) => this.#mayPass(head, free)))
      : await attempt();
    if (!isTaken) await waitersOf(incarnation).update(permitsClaim(permits), attempt, wait);
    return { hold: undefined, release: () => this.release(permits) };
  }

  release(permits: number): Promise<void> {
    return this.#update((state) => ({ result: undefined, state: this.#add(state, permits) }));
  }

  async available(): Promise<number> {
    return (await this.#cell.query((incarnation, reader) => this.#read(incarnation, reader)))!.state
      .available;
  }

  lastSeen(): number {
    return this.#seen.available;
  }

  async queueLength(): Promise<number> {
    return (await this.#cell.query((...where) => this.#readWaiters(...where)))!.contenders.length;
  }

  async queuedTasks(): Promise<Task[]> {
    const read = async (incarnation: Incarnation<Counter>, reader: Reader): Promise<Task[]> =>
      waitersOf(incarnation).line.queuedTasks(await this.#readWaiters(incarnation, reader));
    return (await this.#cell.query(read))!;
  }

  drain(): Promise<number> {
    return this.#update((state) => ({
      result: state.available,
      state: this.#add(state, -state.available),
    }));
  }

  /** The available permits move by as much as the size does, so setting one size twice changes nothing. */
  async resize(sizeAfter: (size: number) => number): Promise<void> {
    await this.#update((state) => {
      const size = checkNoOverflow(this.#cell.site.path, sizeAfter(state.size));
      return {
        result: undefined,
        state: size === state.size ? state : { ...this.#add(state, size - state.size), size },
      };
    });
    this.#unchecked = undefined;
  }

  destroy(): Promise<void> {
    return this.#cell.destroy();
  }

  /**
   * Permits that the first waiter cannot use are anyone's. The others are too, but only for a while: a waiter must
   * hear of a release before it can act, so it would never win against a caller who releases and acquires in a loop.
   */
  #mayPass({ name, claim }: Contender, available: number): boolean {
    if (available < claim.permits) return true;
    const nowMs = this.#cell.site.runtime.platform.now();
    if (this.#passed?.name !== name) this.#passed = { name, sinceMs: nowMs };
    return nowMs - this.#passed.sinceMs <= PASSING_MS;
  }

  async #update<R>(change: (state: Counter) => Step<Counter, R>, wait?: Wait): Promise<R> {
    const { result, available, zxid } = await this.#cell.update((state, _session, { base }) => {
      const step = change(state);
      const after = step.state ?? state;
      const zxid = base.stat.mzxid + (after === base.state ? 0n : 1n);
      return { ...step, result: { result: step.result, available: after.available, zxid } };
    }, wait);
    this.#note(available, zxid);
    return result;
  }

  async #read(incarnation: Incarnation<Counter>, reader: Reader): Promise<Snapshot<Counter>> {
    const snapshot = await incarnation.read(reader);
    this.#note(snapshot.state.available, snapshot.stat.mzxid);
    return snapshot;
  }

  async #readWaiters(incarnation: Incarnation<Counter>, reader: Reader): Promise<View<unknown>> {
    const [view] = await Promise.all([
      waitersOf(incarnation).line.view(reader),
      this.#read(incarnation, reader),
    ]);
    return view;
  }

  #note(available: number, zxid: bigint): void {
    if (zxid >= this.#seen.zxid) this.#seen = { available, zxid };
  }

  /** Only an object that acquires must agree with the stored size, as it was at first or is now. */
  async #checkSize(incarnation: Incarnation<Counter>, wait: Wait): Promise<void> {
    const seen = this.#unchecked!;
    const isKnown = seen.state.size === this.#size;
    checkSize(
      this.#cell.site,
      isKnown ? seen : await wait.query((session) => incarnation.read(session)),
      this.#size,
    );
    this.#unchecked = undefined;
  }

  #add(state: Counter, permits: number): Counter {
    if (permits === 0) return state;
    return { ...state, available: checkNoOverflow(this.#cell.site.path, state.available + permits) };
  }
}
