/**
 * The life of one entry, from joining a line to being admitted.
 *
 * Safety: an entry is admitted only by a listing that contains it, in which the rule admits it. Later nodes get
 * later places, and a place is handed on only by its holder, so nothing can get ahead of it afterwards.
 * sleeps.ts, procession.ts, tries.ts and barging.ts each argue for one shortcut.
 *
 * Liveness: a waiter watches a node that must go, or be marked, before it can be admitted. Where a dead waiter
 * could fail to pass the news on, the policy has one long waiter of each client stand by.
 */
import PQueue from 'p-queue';
import type { Joined } from '../../client/batches.js';
import { SessionEnded } from '../../client/replies.js';
import { Watcher, withWatcher, type NodeEvent } from '../../client/watcher.js';
import { Cancellation } from '../../core/cancellation.js';
import type { Create } from '../../core/connection.js';
import type { Reader } from '../../core/reader.js';
import { noop, type Undo } from '../../core/undo.js';
import type { Stat } from '../../core/znode.js';
import { notesOfId } from '../../format/contender-name.js';
import { positionOf } from '../../format/line.js';
import { joinReaders } from './barging.js';
import type { Entry } from './entry.js';
import type { Policy, Sleeper, View } from './policy.js';
import { Procession } from './procession.js';
import { behindBlocker } from './sleeps.js';
import { settleTry } from './tries.js';

/** A waiter stands by only after this long, so a line that moves pays nothing for it. */
const LONG_WAIT_MS = 1000;
/** After a change it gives each of those ahead this long to act, so a change wakes one waiter and not a herd. */
const STAND_BY_PAUSE_MS = { each: 250, longest: 2000 };

/** What one client's entries in one line have in common. */
export class Neighbours {
  lastAdmitted: string | undefined;
  lastView: View<unknown> | undefined;
  /** Those who are known to be waiting, under a policy of `singleFile`. */
  procession: Procession | undefined;
  #standbys: PQueue | undefined;

  /**
   * Its long waiters stand by one at a time, foremost first.
   *
   * @internal A CommonJS project cannot load p-queue's types.
   */
  get standbys(): PQueue {
    return (this.#standbys ??= new PQueue({ concurrency: 1 }));
  }
}

export class Admission<S> implements Sleeper<S> {
  readonly stop = new Cancellation();
  #watcher: Watcher | undefined;
  #waitersAhead = 0;
  #stopTimer: Undo | undefined;
  readonly entry: Entry;
  hurry: boolean;
  readonly #line: { readonly policy: Policy<S>; view(reader: Reader): Promise<View<S>> };
  readonly #neighbours: Neighbours;
  readonly #barges: boolean;
  readonly #isTry: boolean;

  constructor(
    line: { readonly policy: Policy<S>; view(reader: Reader): Promise<View<S>> },
    neighbours: Neighbours,
    entry: Entry,
    hurry: boolean,
    barges: boolean = false,
  ) {
    this.#line = line;
    this.#neighbours = neighbours;
    this.entry = entry;
    this.hurry = hurry;
    this.#barges = barges;
    this.#isTry = notesOfId(entry.id).isTry === true;
  }

  get watcher(): Watcher {
    return (this.#watcher ??= new Watcher(this.entry.session));
  }

  get lastAdmitted(): string | undefined {
    return this.#neighbours.lastAdmitted;
  }

  /**
   * Gives the entry's place once it is admitted on a valid lease, or `undefined` if someone deleted its node.
   * `onBlocked` says that it has joined and must wait. `fields` go into its record.
   */
  async run(unwanted: Cancellation, onBlocked: () => void, fields?: object): Promise<bigint | undefined> {
    const stopListening = unwanted.onCancel((reason) => this.stop.cancel(reason));
    try {
      const { session, folder } = this.entry;
      // A try must not lose to a node that its own client has released.
      const leaving = this.#isTry ? session.batches.leaving(folder.path) : undefined;
      let view = await this.#join(fields, onBlocked);
      if (leaving && positionOf(view.contenders, this.entry.name) >= view.admitted)
        view = await leaving.then(() => this.look());
      const place = await this.#waitForAdmission(view, onBlocked);
      while (!session.lease.isValid()) {
        if (!(await session.untilConnected(this.stop))) throw new SessionEnded();
        await session.lease.beyondDoubt();
      }
      if (place !== undefined) this.#neighbours.lastAdmitted = this.entry.name;
      return place;
    } finally {
      stopListening();
      this.stop.cancel();
      this.#stopTimer?.();
      this.#neighbours.procession?.remove(this.entry);
      this.#watcher?.close(this.entry.path);
    }
  }

  async look(reader: Reader = this.entry.session): Promise<View<S>> {
    const view = await this.#line.view(reader);
    this.#line.policy.inspect?.(view, this.entry);
    return view;
  }

  async watch(name: string): Promise<Stat | undefined> {
    return (await this.watcher.readIfPresent('getData', `${this.entry.folder.path}/${name}`))?.stat;
  }

  next(): Promise<NodeEvent[]> {
    return this.watcher.next(this.stop);
  }

  #join(fields: object | undefined, onBlocked: () => void): Promise<View<S>> {
    const { entry } = this;
    const { batches } = entry.session;
    const request = entry.creation(fields);
    entry.isBatched = this.#line.policy.batches === true;
    if (!entry.isBatched || !batches.isCrowded) return this.#enter(request, onBlocked);
    return new Promise((resolve) =>
      batches.join(request, (joined) => resolve(this.#enter(request, onBlocked, joined))),
    );
  }

  /** The listing travels with the create, so a free lock costs one round trip, or two if its folder is missing. */
  async #enter(request: Create, onBlocked: () => void, batched?: Joined): Promise<View<S>> {
    const { session } = this.entry;
    const names = batched?.names;
    const follows = !names && !this.#isTry && this.#neighbours.procession?.isEmpty === false;
    let early!: Promise<View<S>>;
    await this.entry.join(this.stop, request, batched?.reply, () => {
      if (follows) return;
      early = this.look(names ? knowing(session, names) : session);
      // If the create fails, its error is the one to report.
      early.catch(noop);
    });
    if (follows) return this.#isBehindNeighbour() ? this.#followNeighbours(onBlocked) : this.look();
    const view = await early;
    return positionOf(view.contenders, this.entry.name) >= 0 ? view : this.look();
  }

  #isBehindNeighbour(): boolean {
    if (!this.#line.policy.singleFile) return false;
    return (this.#neighbours.procession ??= new Procession()).add(this.entry);
  }

  /** Waits with no request until this client's earlier waiters are through, and goes on from their listing. */
  async #followNeighbours(onBlocked: () => void): Promise<View<S>> {
    const { entry } = this;
    const { link } = entry.session;
    onBlocked();
    await this.#neighbours.procession!.untilForemost(entry, this.stop);
    // The line has just moved, however slow it was when we joined.
    this.hurry = true;
    const view = this.#neighbours.lastView as View<S> | undefined;
    // A new link may lead to an ensemble that was restored from a backup.
    if (!view || link.cancelled) return this.look();
    return positionOf(view.contenders, entry.name) >= view.admitted ? view : this.look();
  }

  async #waitForAdmission(first: View<S>, onBlocked: () => void): Promise<bigint | undefined> {
    const { entry } = this;
    const { policy } = this.#line;
    for (let view = first; ;) {
      const index = positionOf(view.contenders, entry.name);
      if (index < 0) return undefined;
      const { place } = view.contenders[index]!;
      let next: View<S> | 'admitted' = 'admitted';
      if (this.#isTry) {
        this.stop.throwIfCancelled();
        const settled = await settleTry(entry, policy.rule, view);
        if (settled === 'won') return place;
        const verdict = settled === 'lost' && this.#barges ? await joinReaders(entry, view) : settled;
        if (typeof verdict === 'bigint') return verdict;
        // Its caller leaves when told that it must wait, which stops us.
        if (verdict === 'lost') onBlocked();
        this.stop.throwIfCancelled();
        next = await this.look();
      } else if (index >= view.admitted && this.#isBehindNeighbour()) {
        next = await this.#followNeighbours(onBlocked);
      } else if (index >= view.admitted) {
        onBlocked();
        this.stop.throwIfCancelled();
        this.#waitersAhead = index - view.admitted;
        if (policy.standBy)
          this.#stopTimer ??= entry.session.platform.after(LONG_WAIT_MS, () => this.#standBy());
        next = await (policy.sleep ? policy.sleep(this, view) : behindBlocker(this, view));
      }
      if (next === 'admitted') {
        policy.admitted?.(entry, view);
        return place;
      }
      view = next;
    }
  }

  #standBy(): void {
    const { session } = this.entry;
    const done = new AbortController();
    this.stop.onCancel(() => done.abort());
    const loop = async (watcher: Watcher): Promise<void> => {
      while (!this.stop.cancelled) {
        await this.#line.policy.standBy!(this, watcher);
        await watcher.next(this.stop);
        const { each, longest } = STAND_BY_PAUSE_MS;
        await session.platform.sleep(Math.min(each * (this.#waitersAhead + 1), longest), this.stop);
      }
    };
    this.#neighbours.standbys
      .add(() => withWatcher(session, loop), { signal: done.signal })
      .catch((error: unknown) => this.stop.cancel(error));
  }
}

/** A reader whose first read, which must be the listing, has been made already. */
function knowing(session: Reader, children: string[]): Reader {
  let listing: object | undefined = { children };
  const reader: Reader = {
    read(op, path) {
      const known = listing;
      listing = undefined;
      return known ? Promise.resolve(known as never) : session.read(op, path);
    },
    peek: (op, path) => session.peek(op, path),
    share: (_key, read) => read(reader),
  };
  return reader;
}
