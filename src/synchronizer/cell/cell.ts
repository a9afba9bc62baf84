/**
 * The second engine: state in one znode, changed by versioned `setData` and read through a watch.
 *
 * combiner.ts has the updates, committer.ts why each happens exactly once, and incarnation.ts what `destroy()` does.
 */
import { concat, defer, ignoreElements, map, of, switchMap, takeWhile, tap, type Observable } from 'rxjs';
import { guarding, type Guard } from '../../client/guard.js';
import type { Session } from '../../client/session.js';
import type { Site } from '../../client/site.js';
import { calling, Wait } from '../../client/wait.js';
import { clone } from '../../core/clone.js';
import { DestroyedError, HoldLostError } from '../../core/errors.js';
import type { Hold } from '../../core/hold.js';
import { FOREVER } from '../../core/limits.js';
import { afterContinuations } from '../../core/platform.js';
import { ownerless } from '../../core/ownerless.js';
import type { Reader } from '../../core/reader.js';
import type { Undo } from '../../core/undo.js';
import type { Lingering, Schema, Snapshot } from '../../format/cell.js';
import type { Family } from '../../format/contender-name.js';
import { firstMatch } from '../../observables/first-match.js';
import { follow } from '../../observables/follow.js';
import { attend } from './attendance.js';
import { Combiner, type Change, type JustRead } from './combiner.js';
import { checkVacant, createCell, readCell } from './creation.js';
import { guarded } from './guarded.js';
import { Incarnation } from './incarnation.js';
import { StateRegister } from './state-register.js';

/** What one object brings to a cell. */
export interface CellOptions<S> {
  readonly initial: S;
  /** The object names no setting, so its reads must not create the cell: that would store the defaults for everyone. */
  readonly onlyWritesCreate?: boolean;
  /** The line that may stand at the cell's path. */
  readonly family?: Family;
  /** Compares the stored state with what this object was made for, and throws if they clash. */
  check?(stored: Snapshot<S>): void;
}

/** A call that looks for the cell. With a guard, it creates one only while that hold stands. */
interface Seeker {
  readonly wait: Wait;
  readonly guard?: Guard | undefined;
}

/** One object's view of a cell. It attaches on first use, and stays with that incarnation. */
export class Cell<S extends object> {
  readonly site: Site;
  readonly #schema: Schema;
  readonly #options: CellOptions<S>;
  #register: StateRegister<S> | undefined;
  #attached: Incarnation<S> | undefined;
  /** The state in which the search has just found it, which spares the first write a read. */
  #found: JustRead<S> | undefined;
  /** The search that its first callers share, which ends with the last of them. By whether it may create. */
  readonly #searches = new Map<
    boolean,
    { readonly callers: Set<Seeker>; readonly wait: Wait; readonly done: Promise<void> }
  >();

  constructor(site: Site, schema: Schema, options: CellOptions<S>) {
    this.site = site;
    this.#schema = schema;
    this.#options = options;
  }

  get initial(): S {
    return this.#options.initial;
  }

  /** Creates the cell if there is none. */
  async attach(wait: Wait, guard?: Guard): Promise<Incarnation<S>> {
    return this.#isOpen() ? this.#attached! : (await this.#search(true, { wait, guard }))!;
  }

  /** The incarnation for a read, or `undefined` if there is none and this object's reads create none. */
  async find(
    wait: Wait,
    mayCreate: boolean = !this.#options.onlyWritesCreate,
    guard?: Guard,
  ): Promise<Incarnation<S> | undefined> {
    return this.#attached ?? this.#search(mayCreate, { wait, guard });
  }

  /** Runs reads that see all completed writes, as a call of its own unless `wait` is given. See `find` for `undefined`. */
  async query<T>(
    read: (incarnation: Incarnation<S>, reader: Reader) => Promise<T>,
    wait?: Wait,
  ): Promise<T | undefined> {
    if (!wait) return calling(this.site, (own) => this.query(read, own));
    const incarnation = await this.find(wait);
    return incarnation && wait.query((session) => read(incarnation, session));
  }

  async get(wait?: Wait): Promise<S> {
    return (await this.query(readState, wait)) ?? this.#options.initial;
  }

  /**
   * Waits until the state passes the test. The state in which the cell was destroyed counts, if it lingers.
   * `news` is for a caller who has just seen the state, and has a quieter stream than that of every change.
   */
  async until(
    test: (state: S) => boolean,
    wait: Wait,
    news?: { readonly seen: S; readonly states: Observable<S> },
  ): Promise<S> {
    const state = news?.seen ?? (await this.get(wait));
    if (test(state)) return state;
    return wait.park(async (stop) => {
      stop.throwIfCancelled();
      let leave: Undo | undefined;
      // An object whose reads create nothing may attach only as it waits.
      const attendOnce = (): void => {
        if (this.#attached && (state as Lingering).lingers) leave ??= attend(this.#attached);
      };
      attendOnce();
      try {
        return await firstMatch((news?.states ?? this.states()).pipe(tap(attendOnce)), test, stop);
      } catch (error) {
        const last =
          error instanceof DestroyedError &&
          (await wait.query((session) => this.#attached!.readLast(session)));
        if (last && test(last.state)) return last.state;
        throw error;
      } finally {
        leave?.();
      }
    });
  }

  /** Attaches, and counts as a waiter while `body` runs. The node that says so is sent ahead of whatever `body` sends. */
  async attending<T>(wait: Wait, body: (incarnation: Incarnation<S>) => Promise<T>): Promise<T> {
    const incarnation = await this.attach(wait);
    const leave = attend(incarnation);
    try {
      return await body(incarnation);
    } finally {
      leave();
    }
  }

  /** Applies a change exactly once, as a call of its own unless `wait` is given. */
  update<R>(change: Change<S, R>, wait?: Wait, guard?: Guard): Promise<R> {
    if (!wait) return calling(this.site, (own) => this.update(change, own, guard));
    const write = (): Promise<R> => wait.outcome(this.submit(guard ? guarded(change, guard) : change, wait));
    return this.#isOpen() ? write() : this.attach(wait, guard).then(write);
  }

  /** Like `update`, but with a hold it writes only while that stands. */
  updateIfHeld<R>(change: Change<S, R>, hold: Hold | undefined): Promise<R> {
    if (hold === undefined) return this.update(change);
    return guarding(this.site, hold, (guard) => this.update(change, undefined, guard));
  }

  /**
   * Like `update` on an attached cell, but it stays to the end although the ensemble is unreachable and the caller
   * has left. `justRead` saves it a read.
   */
  submit<R>(change: Change<S, R>, wait: Wait, justRead: JustRead<S> | undefined = this.#found): Promise<R> {
    return Combiner.of(this.#registerOf(this.#attached!)).submit(change, wait, justRead);
  }

  /** What this client wrote a moment ago. It may be out of date, so it is good only for a write. */
  guess(): JustRead<S> | undefined {
    return this.#attached && Combiner.guessOf(this.#registerOf(this.#attached));
  }

  /**
   * A stream of what `read` finds, which creates nothing: while there is no cell it shows `whenAbsent`.
   * Streams of one incarnation and one `name` share their reads.
   */
  stream<T>(
    name: string,
    read: (incarnation: Incarnation<S>, reader: Reader) => Promise<T>,
    whenAbsent: T,
  ): Observable<T> {
    const { runtime } = this.site;
    return this.streamOf(
      (own) => follow(runtime, `${name} ${own.folder}`, (reader) => read(own, reader)),
      whenAbsent,
    );
  }

  /** Like `stream`, for one that watches an incarnation in its own way. */
  streamOf<T>(watch: (incarnation: Incarnation<S>) => Observable<T>, whenAbsent: T): Observable<T> {
    const { site } = this;
    const stored = follow(site.runtime, `cell ${this.#schema.kind} ${site.path}`, (reader) =>
      this.#read(reader),
    );
    const untilAttached = stored.pipe(
      takeWhile((found) => !found || !this.#adopt(found)),
      map(() => clone(whenAbsent)),
    );
    const attached = defer(() => of(this.#attached)).pipe(
      // Without one, the client has been closed.
      switchMap((own) => (own ? watch(own) : stored.pipe(ignoreElements()))),
    );
    return ownerless(defer(() => (this.#attached ? attached : concat(untilAttached, attached))));
  }

  states(): Observable<S> {
    return this.stream('state', readState, this.#options.initial);
  }

  /** Any object of the right kind may destroy, so that one made for new settings can clear the old. */
  destroy(): Promise<void> {
    return calling(this.site, async (wait) => {
      const incarnation = await this.attachUnchecked(wait);
      await wait.repeating((session) => incarnation.destroy(session));
    });
  }

  /** Like `attach`, whatever settings are stored. */
  async attachUnchecked(wait: Wait): Promise<Incarnation<S>> {
    if (!this.#attached)
      await wait.read(wait.inSession((session) => this.#locate(session, wait, true, false)));
    return this.#attached!;
  }

  #registerOf(attached: Incarnation<S>): StateRegister<S> {
    return (this.#register ??= new StateRegister(attached));
  }

  /** A read or a stream may attach while earlier writers are still searching, and later ones must not pass those. */
  #isOpen(): boolean {
    return this.#attached !== undefined && this.#searches.size === 0;
  }

  async #search(mayCreate: boolean, seeker: Seeker): Promise<Incarnation<S> | undefined> {
    const { wait } = seeker;
    let search = this.#searches.get(mayCreate);
    if (!search) {
      const own = new Wait(this.site, FOREVER);
      const callers = new Set<Seeker>();
      search = {
        callers,
        wait: own,
        done: own.inSession((session) => this.#locate(session, own, mayCreate, true, callers)),
      };
      // One who looks later must see what has been created meanwhile, so only a search that creates is shared.
      if (mayCreate) this.#searches.set(mayCreate, search);
    }
    search.callers.add(seeker);
    try {
      await wait.read(search.done);
      return this.#attached;
    } finally {
      search.callers.delete(seeker);
      if (search.callers.size === 0) {
        this.#searches.delete(mayCreate);
        search.wait.leave(wait.reason);
        search.wait.finish();
      }
    }
  }

  async #locate(
    session: Session,
    wait: Wait,
    mayCreate: boolean,
    checks: boolean,
    callers: Iterable<Seeker> = [],
  ): Promise<void> {
    const { site } = this;
    const { initial, family } = this.#options;
    while (!this.#attached) {
      wait.throwIfLeft();
      session.fence();
      const { link } = session;
      const found = await readCell<S>(site, this.#schema, session);
      if (found) {
        if (this.#adopt(found, checks).id === found.id) this.#found = { snapshot: found, link };
        return void afterContinuations().then(() => (this.#found = undefined));
      }
      const hasPath = await checkVacant(site, this.#schema, session, family);
      if (!mayCreate) return;
      // It is made for the first caller. If that one's hold has gone, the search goes on for the rest.
      const [first] = callers;
      try {
        const id = await createCell(site, this.#schema, initial, session, wait, hasPath, first?.guard);
        if (id) this.#attached ??= new Incarnation(site, this.#schema, id);
      } catch (error) {
        if (!(error instanceof HoldLostError)) throw error;
        first!.wait.leave(error);
      }
    }
  }

  async #read(reader: Reader): Promise<Snapshot<S> | undefined> {
    const found = await readCell<S>(this.site, this.#schema, reader);
    if (!found) await checkVacant(this.site, this.#schema, reader, this.#options.family);
    return found;
  }

  #adopt(found: Snapshot<S>, checks: boolean = true): Incarnation<S> {
    if (checks && !this.#attached) this.#options.check?.(found);
    return (this.#attached ??= new Incarnation(this.site, this.#schema, found.id));
  }
}

async function readState<S extends object>(incarnation: Incarnation<S>, reader: Reader): Promise<S> {
  return (await incarnation.read(reader)).state;
}
