/**
 * The second engine: state in one znode, changed by versioned `setData` and read through a watch.
 *
 * incarnation.ts has the layout, combiner.ts the updates, and committer.ts why each happens exactly once.
 */
import { Observable, switchMap } from 'rxjs';
import type { Reader } from '../../client/replies.js';
import { calling, Wait, type Site } from '../../client/wait.js';
import { FOREVER } from '../../core/limits.js';
import { ownerless } from '../../core/ownerless.js';
import { follow } from '../../observables/follow.js';
import { endWith } from '../../observables/watching.js';
import { Combiner, type Change } from './combiner.js';
import { Incarnation, type Schema, type Snapshot } from './incarnation.js';

/** One object's view of a cell. It attaches on first use, and stays with that incarnation. */
export class Cell<S extends object> {
  readonly site: Site;
  readonly #schema: Schema<S>;
  #attached: Incarnation<S> | undefined;
  #attaching: Promise<Incarnation<S>> | undefined;

  constructor(site: Site, schema: Schema<S>) {
    this.site = site;
    this.#schema = schema;
  }

  async attach(wait: Wait): Promise<Incarnation<S>> {
    if (this.#attached) return this.#attached;
    this.#attaching ??= this.site.runtime
      .acrossSessions(async (session) => {
        const [incarnation, state] = await Incarnation.attach(this.site, this.#schema, session);
        this.#schema.check?.(state);
        return (this.#attached = incarnation);
      })
      .finally(() => (this.#attaching = undefined));
    return wait.race(this.#attaching);
  }

  /** Runs reads that see all completed writes, as a call of its own unless `wait` is given. */
  async query<T>(read: (incarnation: Incarnation<S>, reader: Reader) => Promise<T>, wait?: Wait): Promise<T> {
    if (!wait) return calling(this.site, (own) => this.query(read, own));
    const incarnation = await this.attach(wait);
    return wait.query((session) => read(incarnation, session));
  }

  get(wait?: Wait): Promise<S> {
    return this.query(readState, wait);
  }

  /** Applies a change exactly once, as a call of its own unless `wait` is given. */
  async update<R>(change: Change<S, R>, wait?: Wait): Promise<R> {
    if (!wait) return calling(this.site, (own) => this.update(change, own));
    return wait.outcome(this.submit(change, wait));
  }

  /**
   * Like `update`, but it stays to the end although the ensemble is unreachable and the caller has left.
   * `justRead` saves it a read.
   */
  async submit<R>(change: Change<S, R>, wait: Wait, justRead?: Snapshot<S>): Promise<R> {
    return Combiner.of(this.#attached ?? (await this.attach(wait))).submit(change, wait, justRead);
  }

  /** A stream of what `read` finds. Streams of one incarnation and one `name` share their reads. */
  stream<T>(name: string, read: (incarnation: Incarnation<S>, reader: Reader) => Promise<T>): Observable<T> {
    const attached = new Observable<Incarnation<S>>((subscriber) => {
      const wait = new Wait(this.site, FOREVER);
      this.attach(wait).then(
        (incarnation) => {
          subscriber.next(incarnation);
          subscriber.complete();
        },
        (error: unknown) => {
          if (!subscriber.closed) endWith(subscriber, error);
        },
      );
      return () => {
        wait.cancel();
        wait.finish();
      };
    });
    return ownerless(
      attached.pipe(
        switchMap((own) => follow(this.site.runtime, `${name} ${own.folder}`, (reader) => read(own, reader))),
      ),
    );
  }

  states(): Observable<S> {
    return this.stream('state', readState);
  }

  /** Any object of the right kind may destroy, so that one made for new settings can clear the old. */
  destroy(): Promise<void> {
    return calling(this.site, (wait) =>
      wait.outcome(
        this.site.runtime.acrossSessions(async (session) => {
          this.#attached ??= (await Incarnation.attach(this.site, this.#schema, session))[0];
          await this.#attached.destroy(session);
        }, wait),
      ),
    );
  }
}

async function readState<S extends object>(incarnation: Incarnation<S>, reader: Reader): Promise<S> {
  return (await incarnation.read(reader)).state;
}
