/** Permits that go with their holder's session. format/semaphore.ts has the rule, and policy.ts how waiters sleep. */
import { map, type Observable } from 'rxjs';
import { failed, valueOf } from '../../client/replies.js';
import type { Session } from '../../client/session.js';
import type { Site } from '../../client/site.js';
import { creation, deletion } from '../../client/tree.js';
import { calling, querying, trying, type OnTimeout, type Wait } from '../../client/wait.js';
import { clone } from '../../core/clone.js';
import {
  afterPart,
  ClosedError,
  ConnectionError,
  DestroyedError,
  outcomeUnknown,
} from '../../core/errors.js';
import type { Hold } from '../../core/hold.js';
import { ONCE } from '../../core/limits.js';
import { ANY_VERSION } from '../../core/znode.js';
import { statePath } from '../../format/cell.js';
import { permitsClaim } from '../../format/contender-name.js';
import type { Contender } from '../../format/line.js';
import {
  DISMISSED,
  notedSize,
  permitsOf,
  permitsRule,
  SEMAPHORE,
  type LeasedSize,
  type StoredSize,
} from '../../format/semaphore.js';
import { follow } from '../../observables/follow.js';
import { Cell } from '../../synchronizer/cell/cell.js';
import { clearRemains, destroyed } from '../../synchronizer/cell/incarnation.js';
import type { Holding } from '../../synchronizer/hold/body.js';
import type { Task } from '../../synchronizer/hold/task.js';
import { lastSerial, Line } from '../../synchronizer/line/line.js';
import type { View } from '../../synchronizer/line/policy.js';
import { Roster } from '../../synchronizer/line/roster.js';
import { timeoutsIn } from '../../synchronizer/line/timeouts.js';
import { LastSeen } from './last-seen.js';
import {
  checkMode,
  checkNoOverflow,
  checkSize,
  type Permits,
  type Release,
  type SemaphoreState,
} from './permits.js';
import { permitsPolicy } from './policy.js';
import { Portions } from './portions.js';

export class LeasedPermits implements Permits {
  readonly state$: Observable<SemaphoreState>;
  readonly onTimeout: OnTimeout;
  readonly #site: Site;
  readonly #size: number;
  readonly #line: Line<StoredSize>;
  readonly #portions: Portions;
  readonly #seen = new LastSeen();
  /** The life of the semaphore that this object has seen. It stays with the first cell, as every primitive does. */
  #life:
    | { readonly is: 'unseen' | 'cell-less' | 'destroyed' }
    | { readonly is: 'stored'; readonly id: string; readonly since: number } = {
    is: 'unseen',
  };
  /** Whether its number has been found to agree with the stored size. A resize does not undo that. */
  #agrees = false;

  constructor(site: Site, size: number, fair: boolean) {
    this.#site = site;
    this.#size = size;
    this.#portions = new Portions(site, this.#seen);
    const policy = permitsPolicy(site, size, {
      hasCell: () => this.#life.is === 'stored',
      inspect: (view, entry) => {
        this.#inspect(view);
        this.#seen.seeks(entry);
      },
      resized: () => this.#line.stopHandOffs(),
      dismissed: () => {
        this.#life = { is: 'destroyed' };
        throw destroyed(site, SEMAPHORE);
      },
    });
    this.#line = new Line(site, policy, { fair });
    this.#line.variant = String(size);
    this.onTimeout = timeoutsIn(this.#line, 'permits');
    const roster = new Roster(this.#line);
    this.state$ = follow(
      site.runtime,
      `semaphore ${site.path}`,
      (reader) => roster.readParticipants(reader),
      ({ view, participants }) => ({ view, participants: clone(participants) }),
    ).pipe(
      map(({ view, participants }) => ({
        ...participants,
        permits: this.#sizeIn(this.#note(view)),
        available: this.#availableIn(view),
      })),
    );
  }

  acquire(permits: number, wait: Wait, release: Release): Promise<Holding<Hold>> {
    if (this.#life.is === 'destroyed') throw destroyed(this.#site, SEMAPHORE);
    return this.#portions.acquire(permits, wait, release, () =>
      this.#line.acquire(permitsClaim(permits), wait),
    );
  }

  release(permits: number): Promise<void> {
    return this.#portions.release(permits);
  }

  async available(): Promise<number> {
    return this.#availableIn(await this.#view());
  }

  lastSeen(): number {
    return this.#seen.available((view) => (view ? this.#sizeIn(view) : this.#size));
  }

  async queuedTasks(): Promise<Task[]> {
    return this.#line.queuedTasks(await this.#view());
  }

  async queueLength(): Promise<number> {
    return this.#line.countWaiting(await this.#view());
  }

  // Each of these three takes several calls. Making them one keeps a closing client from stopping half way.
  drain(): Promise<number> {
    return calling(this.#site, () => this.#drain());
  }

  resize(sizeAfter: (size: number) => number, chosen?: number): Promise<void> {
    return calling(this.#site, () => this.#resize(sizeAfter, chosen));
  }

  destroy(): Promise<void> {
    return calling(this.#site, () => this.#destroy());
  }

  async #drain(): Promise<number> {
    for (let refused: number | undefined; ;) {
      const view = await this.#view();
      const available = this.#availableIn(view);
      if (available < 0)
        return this.#changeSize(view, (size, held) => [Math.max(size, held), Math.min(size - held, 0)]);
      const ours = view.state ? available : available - Math.max(0, this.#sizeIn(view) - this.#size);
      if (ours <= 0 || ours === refused || view.admitted < view.contenders.length) return 0;
      if (await trying(this.#site, ONCE, (wait) => this.acquire(ours, wait, 'unseen'))) return ours;
      refused = ours;
    }
  }

  async #resize(sizeAfter: (size: number) => number, chosen?: number): Promise<void> {
    const view = await this.#view();
    try {
      await this.#changeSize(view, (size) => [sizeAfter(size), undefined], chosen);
    } catch (error) {
      // The first cell is made with the chosen size, so making it is the change, and it may have been made.
      const isCut = error instanceof ConnectionError || error instanceof ClosedError;
      throw isCut && chosen !== undefined && !view.state ? outcomeUnknown(this.#site.path, error) : error;
    }
  }

  async #destroy(): Promise<void> {
    const dismiss = (wait: Wait): Promise<boolean> =>
      wait.repeating((session) => this.#dismissWaiters(session));
    try {
      if (await calling(this.#site, dismiss)) await this.#cell(this.#size).destroy();
    } catch (error) {
      if (!(error instanceof DestroyedError)) throw error;
    }
    this.#life = { is: 'destroyed' };
    this.#line.beginEra();
  }

  /** With no cell to delete, it tells each waiter through its node. Gives true if there is a cell instead. */
  async #dismissWaiters(session: Session): Promise<boolean> {
    const { runtime, path } = this.#site;
    session.fence();
    // An earlier `destroy()` may have been cut short once it had deleted the cell.
    await clearRemains(this.#site, SEMAPHORE, session);
    const { contenders, admitted, state } = this.#see(await this.#line.view(session));
    if (state)
      await this.#markHolders(session, contenders.slice(permitsRule(contenders, undefined), admitted));
    if (state || admitted === contenders.length) return state !== undefined;
    const data = this.#line.data(DISMISSED);
    const replies = await Promise.all([
      ...contenders
        .slice(admitted)
        .map(({ name }) =>
          session.request({ op: 'setData', path: `${path}/${name}`, data, version: ANY_VERSION }),
        ),
      // Every waiter watches for a cell.
      session.request({
        op: 'multi',
        writes: [creation(runtime, statePath(path), 'persistent'), deletion(statePath(path))],
      }),
    ]);
    for (const reply of replies) if (!failed(reply, 'NO_NODE', 'NODE_EXISTS')) valueOf<unknown>(reply, path);
    return failed(replies.at(-1)!, 'NODE_EXISTS');
  }

  /** Without the stored size these would look like waiters, and whoever came to stand behind one would sleep on it. */
  async #markHolders(session: Session, holders: readonly Contender[]): Promise<void> {
    const mark = async ({ name }: Contender): Promise<void> => {
      const path = `${this.#site.path}/${name}`;
      const node = await session.read('getData', path);
      // If this fails, the node has gone or been marked, or a long waiter finds out by standing by.
      if (node?.stat.version === 0)
        await session.request({ op: 'setData', path, data: node.data, version: 0 });
    };
    await Promise.all(holders.map(mark));
  }

  /** Those who were admitted under the old size stay so: a lowered size evicts nobody. */
  async #changeSize<R>(
    view: View<StoredSize>,
    change: (size: number, held: number) => [size: number, result: R],
    chosen?: number,
  ): Promise<R> {
    const cell = this.#cell(this.#sizeIn(view), chosen);
    if (view.state) {
      if (!(await calling(this.#site, (wait) => cell.find(wait, false))))
        throw destroyed(this.#site, SEMAPHORE);
      return this.#storeSize(cell, change, chosen);
    }
    await calling(this.#site, (wait) => cell.attach(wait));
    if (chosen === undefined) return this.#storeSize(cell, change);
    // Only this view can tell who was admitted without a cell. In a later one, that rule would let newcomers past the size.
    const early = new Set(view.contenders.slice(0, view.admitted).map(({ name }) => name));
    return this.#storeSize(cell, change, chosen, early).catch((error: unknown) => {
      throw afterPart(this.#site.path, 'the size may have been stored', error);
    });
  }

  async #storeSize<R>(
    cell: Cell<LeasedSize>,
    change: (size: number, held: number) => [size: number, result: R],
    chosen?: number,
    early?: ReadonlySet<string>,
  ): Promise<R> {
    // Without this cell the line may be reaped and numbered afresh, and a place from an earlier view would admit newcomers.
    const view = await this.#view();
    const { contenders } = view;
    const [outcome, sizeNow] = await cell.update<[R, number]>((state) => {
      // A cell that was made with the chosen size has yet to record those who were admitted without it.
      const lacksFloor = early !== undefined && state.floor === '-1';
      const admitted = Math.max(
        permitsRule(contenders, { state }),
        lacksFloor ? contenders.findLastIndex(({ name }) => early.has(name)) + 1 : 0,
      );
      const holders = contenders.slice(0, admitted);
      const [size, result] = change(state.size, permitsOf(holders));
      if (checkNoOverflow(this.#site.path, size) === state.size && !lacksFloor)
        return { result: [result, size] };
      // Another resize may have seen a later line than this one has.
      const last = holders.at(-1)?.place ?? -1n;
      const floor = last > BigInt(state.floor) ? String(last) : state.floor;
      // An earlier release keeps no record of the first size, but a cell that was never written to still has it.
      const first = state.first ?? (view.state?.stat.version === 0 ? view.state.state.size : undefined);
      const mark = chosen === undefined ? {} : ({ chosen: true } as const);
      return {
        result: [result, size],
        state: { ...state, ...mark, size, first, floor, peak: Math.max(state.peak, size) },
      };
    });
    this.#agrees = true;
    this.#seen.resized(sizeNow);
    this.#line.stopHandOffs();
    return outcome;
  }

  #cell(first: number, chosen?: number): Cell<LeasedSize> {
    const size = chosen ?? first;
    return new Cell<LeasedSize>(this.#site, SEMAPHORE, {
      initial: {
        leased: true,
        size,
        first,
        peak: Math.max(first, size),
        floor: '-1',
        chosen: chosen !== undefined || undefined,
      },
      family: 'Semaphore',
      check: (state) => this.#see({ state }),
    });
  }

  #view(): Promise<View<StoredSize>> {
    return querying(this.#site, async (session) => this.#note(await this.#line.view(session)));
  }

  #note(view: View<StoredSize>): View<StoredSize> {
    this.#seen.saw(this.#see(view));
    return view;
  }

  /** Throws unless this is the semaphore that this object has known. */
  #see<V extends { readonly state: StoredSize; readonly serial?: number }>(view: V): V {
    const { state: stored, serial = Infinity } = view;
    const life = this.#life;
    // A view that was under way when this object came upon the cell may show the time before it.
    if (life.is === 'stored' && !stored && serial <= life.since) return view;
    if (life.is === 'destroyed' || (life.is === 'stored' && life.id !== stored?.id))
      throw destroyed(this.#site, SEMAPHORE);
    if (stored) checkMode(this.#site, stored.state, true);
    if (life.is !== 'stored')
      this.#life = stored ? { is: 'stored', id: stored.id, since: lastSerial() } : { is: 'cell-less' };
    this.#line.variant = `${this.#size} ${stored?.id ?? ''}`.trim();
    this.#line.noteState(stored?.stat.mzxid);
    return view;
  }

  /** Only an object that acquires must agree with the stored size. One that looks need not know it. */
  #inspect(view: View<StoredSize>): void {
    const { state: stored } = view;
    const wasRunning = this.#life.is === 'cell-less' && this.#line.grantedAtMs > -Infinity;
    this.#note(view);
    if (!stored || this.#agrees) return;
    // An object that was in use follows a resize, but it gets more than its number only by `setPermits`.
    const follows = wasRunning && (stored.state.chosen || stored.state.size <= this.#size);
    if (!follows) checkSize(this.#site, stored, this.#size);
    this.#agrees = true;
  }

  #sizeIn({ contenders, admitted, state }: View<StoredSize>): number {
    const size = state?.state.size ?? notedSize(contenders.slice(0, Math.max(admitted, 1)));
    return size === Infinity ? this.#size : size;
  }

  #availableIn(view: View<StoredSize>): number {
    return this.#sizeIn(view) - permitsOf(view.contenders.slice(0, view.admitted));
  }
}
