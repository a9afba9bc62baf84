import { Observable, type Subscriber, type Subscription } from 'rxjs';
import { errorOf, failed } from '../client/replies.js';
import { perClient, type Runtime } from '../client/runtime.js';
import type { Session } from '../client/session.js';
import type { Watcher } from '../client/watcher.js';
import { Cancellation } from '../core/cancellation.js';
import { ZooKeeperError } from '../core/errors.js';
import { ownerless } from '../core/ownerless.js';
import { TreeMirror, type TreeChange } from './tree-mirror.js';
import { endWith, watching } from './watching.js';

/** A tree that changes while it is read is read on, so as not to show half a transaction. A busy one is shown anyway. */
const MAX_UNSHOWN_ROUNDS = 4;

const feeds = perClient<TreeFeed>();

/**
 * A node and all below it, as changes: first those that make the whole tree, which are none if it is absent, then
 * what has changed since. One client's subscribers share the watch, the reads and the values, so they must alter none.
 * `Snapshots` turns such changes into maps.
 */
export function treeChanges(runtime: Runtime, root: string): Observable<readonly TreeChange[]> {
  return ownerless(
    new Observable<readonly TreeChange[]>((subscriber) => {
      if (runtime.ended.cancelled) return endWith(subscriber, runtime.ended.reason);
      const table = feeds(runtime);
      const feed = table.get(root) ?? new TreeFeed(runtime, root, () => table.delete(root));
      table.set(root, feed);
      feed.add(subscriber);
    }),
  );
}

class TreeFeed {
  /** Each subscriber, with the number of the first round of reads that is recent enough for it, or 0 once it has had the tree. */
  readonly #subscribers = new Map<Subscriber<readonly TreeChange[]>, number>();
  readonly #root: string;
  readonly #mirror: TreeMirror;
  readonly #watching: Subscription;
  readonly #forget: () => void;
  /** The link that has the watch. What happened before it is known only by loading the tree. */
  #link = Cancellation.already();
  #roundsBegun = 0;
  #roundsShown = 0;
  #ended = false;

  constructor(runtime: Runtime, root: string, forget: () => void) {
    this.#root = root;
    this.#mirror = new TreeMirror(root);
    this.#forget = forget;
    this.#watching = watching(
      runtime,
      (watcher, session) => this.#round(watcher, session),
      (type, path) => this.#mirror.notified(type, path),
    ).subscribe({
      error: (error: unknown) => this.#end().forEach((subscriber) => subscriber.error(error)),
      complete: () => this.#end().forEach((subscriber) => subscriber.complete()),
    });
  }

  /** A late subscriber gets the tree at once, unless that is known to be out of date. */
  add(subscriber: Subscriber<readonly TreeChange[]>): void {
    const needed = this.#roundsBegun + (this.#mirror.isStale || this.#link.cancelled ? 1 : 0);
    const isCurrent = needed <= this.#roundsShown;
    this.#subscribers.set(subscriber, isCurrent ? 0 : needed);
    subscriber.add(() => {
      if (this.#subscribers.delete(subscriber) && this.#subscribers.size === 0) this.#end();
    });
    if (isCurrent) subscriber.next(this.#mirror.contents());
  }

  readonly #isWanted = (): boolean => !this.#ended && !this.#link.cancelled;

  async #round(watcher: Watcher, session: Session): Promise<void> {
    const mirror = this.#mirror;
    if (this.#link.cancelled) {
      await this.#watch(watcher);
      this.#link = session.link;
      this.#roundsBegun++;
      await mirror.load(session, this.#isWanted);
    } else {
      this.#roundsBegun++;
      await mirror.catchUp(session, this.#isWanted);
    }
    // The next link wakes the watcher.
    if (!this.#isWanted()) return;
    if (mirror.isStale) watcher.wake();
    if (!mirror.isStale || this.#roundsBegun - this.#roundsShown >= MAX_UNSHOWN_ROUNDS) this.#show();
  }

  async #watch(watcher: Watcher): Promise<void> {
    const reply = await watcher.watchTree(this.#root);
    if (reply.ok) return;
    // The second is how a server with `WatchManagerOptimized` says it.
    if (!failed(reply, 'UNIMPLEMENTED', 'MARSHALLING_ERROR')) throw errorOf(reply, this.#root);
    throw new ZooKeeperError(
      'UNIMPLEMENTED',
      'the server has no recursive watches: watching a tree needs ZooKeeper 3.6 or later, with its default watchManagerName (UNIMPLEMENTED)',
      { path: this.#root },
    );
  }

  #show(): void {
    const changes = this.#mirror.takeChanges();
    this.#roundsShown = this.#roundsBegun;
    // A copy, since one who subscribes during this loop is given the tree by `add`.
    for (const [subscriber, needed] of Array.from(this.#subscribers)) {
      if (subscriber.closed || (needed === 0 ? changes.length === 0 : needed > this.#roundsShown)) continue;
      this.#subscribers.set(subscriber, 0);
      subscriber.next(needed === 0 ? changes : this.#mirror.contents());
    }
  }

  #end(): Subscriber<readonly TreeChange[]>[] {
    if (!this.#ended) this.#forget();
    this.#ended = true;
    this.#watching.unsubscribe();
    return [...this.#subscribers.keys()];
  }
}
