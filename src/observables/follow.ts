import { isDeepStrictEqual } from 'node:util';
import { map, Observable, type Subscriber, type Subscription } from 'rxjs';
import type { Watcher } from '../client/watcher.js';
import { clone } from '../core/clone.js';
import type { Reader } from '../core/reader.js';
import { perClient, type Runtime } from '../client/runtime.js';
import { ownerless } from '../core/ownerless.js';
import { endWith, watching } from './watching.js';

const feeds = perClient<Feed<unknown>>();

/**
 * A stream of some state: the current value, then each new one. One client's subscribers to one `key`
 * share the watches and the reads, and each gets a copy of its own. Values never go back in time, because reads are made one after another.
 */
export function follow<T>(
  runtime: Runtime,
  key: string,
  read: (reader: Reader) => Promise<T>,
  copy: (value: T) => T = clone,
): Observable<T> {
  return ownerless(
    new Observable<T>((subscriber) => {
      if (runtime.ended.cancelled) return endWith(subscriber, runtime.ended.reason);
      const table = feeds(runtime);
      const feed = table.get(key) ?? new Feed<unknown>(runtime, read, () => table.delete(key));
      table.set(key, feed);
      feed.add(subscriber);
    }).pipe(map(copy)),
  );
}

class Feed<T> {
  /** Each subscriber, with the number of the first read that is recent enough for it, or 0 once it has had one. */
  readonly #subscribers = new Map<Subscriber<T>, number>();
  readonly #watching: Subscription;
  readonly #forget: () => void;
  #watcher: Watcher | undefined;
  /** Set from an event until the next read begins, which is a moment after the watcher has forgotten the event. */
  #hasChanged = false;
  #readsBegun = 0;
  #readsDone = 0;
  #latest: T | undefined;
  #ended = false;

  constructor(runtime: Runtime, read: (reader: Reader) => Promise<T>, forget: () => void) {
    this.#forget = forget;
    const look = async (watcher: Watcher): Promise<void> => {
      this.#watcher = watcher;
      this.#hasChanged = false;
      this.#readsBegun++;
      this.#publish(await read(watcher));
    };
    this.#watching = watching(runtime, look, () => (this.#hasChanged = true)).subscribe({
      error: (error: unknown) => this.#end().forEach((subscriber) => subscriber.error(error)),
      complete: () => this.#end().forEach((subscriber) => subscriber.complete()),
    });
  }

  /** A late subscriber gets the latest value, unless that is known to be out of date. */
  add(subscriber: Subscriber<T>): void {
    const needed = this.#readsBegun + (this.#hasChanged || (this.#watcher?.isStale ?? true) ? 1 : 0);
    const isCurrent = needed <= this.#readsDone;
    this.#subscribers.set(subscriber, isCurrent ? 0 : needed);
    subscriber.add(() => {
      if (this.#subscribers.delete(subscriber) && this.#subscribers.size === 0) this.#end();
    });
    if (isCurrent) subscriber.next(this.#latest as T);
  }

  #publish(value: T): void {
    const changed = !isDeepStrictEqual(value, this.#latest);
    this.#latest = value;
    this.#readsDone = this.#readsBegun;
    // A copy, since one who subscribes during this loop is given the value by `add`.
    for (const [subscriber, needed] of Array.from(this.#subscribers)) {
      if (subscriber.closed || (needed === 0 ? !changed : needed > this.#readsDone)) continue;
      this.#subscribers.set(subscriber, 0);
      subscriber.next(value);
    }
  }

  #end(): Subscriber<T>[] {
    if (!this.#ended) this.#forget();
    this.#ended = true;
    this.#watching.unsubscribe();
    return [...this.#subscribers.keys()];
  }
}
