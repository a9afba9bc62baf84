/**
 * A log in a cell: one multi raises `next`, creates `messages/<next>`, and deletes the message that `retain`
 * pushes out. Each subscriber keeps its own position, so it gets every message once, across cuts and expiry.
 */
import { Observable, type Subscriber } from 'rxjs';
import type { Client } from '../client/client.js';
import type { Lookout } from '../client/lookout.js';
import { creation, deletion } from '../client/tree.js';
import { calling, siteOf, waiting, type Wait } from '../client/wait.js';
import { checkInteger, checkOptions } from '../core/arguments.js';
import { ValueCodec, type CodecOptions } from '../core/codec.js';
import type { Write } from '../core/connection.js';
import { CoordinationError, isRefusal, MismatchError } from '../core/errors.js';
import { FOREVER } from '../core/limits.js';
import { ownerless } from '../core/ownerless.js';
import { isBetween, isCount } from '../format/record.js';
import { endWith, watching } from '../observables/watching.js';
import { Cell } from '../synchronizer/cell/cell.js';
import type { Step } from '../synchronizer/cell/combiner.js';
import type { Incarnation } from '../synchronizer/cell/incarnation.js';

/** The options of a topic. */
export interface TopicOptions<T> extends CodecOptions<T> {
  /** How many messages are kept for subscribers that lag. Default: what the topic was made with, or 10,000. */
  readonly retain?: number | undefined;
}

interface Log {
  readonly retain: number;
  readonly next: number;
}

interface Position {
  readonly incarnation: Incarnation<Log>;
  next: number;
}

const DEFAULT_RETAIN = 10_000;
const READS_IN_FLIGHT = 128;

/** A broadcast channel among processes, for small messages at a low rate. */
export class Topic<T> {
  /**
   * Every later message, once, in the order that all subscribers see. It fails with the code `FELL_BEHIND`
   * rather than skip a message that `retain` has pushed out, and with `MismatchError` on one it cannot decode.
   */
  readonly messages$: Observable<T>;
  readonly #cell: Cell<Log>;
  readonly #codec: ValueCodec<T>;
  readonly #starts = new Set<Promise<Position>>();
  /** Where the next subscription starts, if `ready()` came before it. */
  #reserved: Promise<Position> | undefined;

  /** Does no I/O. The first use creates the topic, or attaches to it. */
  constructor(client: Client, path: string, options?: TopicOptions<T>) {
    const site = siteOf(client, path);
    const { retain, codec } = checkOptions(options, 'retain', 'codec');
    this.#codec = new ValueCodec(codec);
    this.#cell = new Cell<Log>(site, {
      kind: 'Topic',
      initial: { retain: checkInteger('retain', retain ?? DEFAULT_RETAIN, 1), next: 0 },
      folders: ['messages'],
      isValid: (fields) => isBetween(fields.retain, 1) && isCount(fields.next),
      check(stored) {
        if (stored.retain === (retain ?? stored.retain)) return;
        throw new MismatchError(`the topic retains ${stored.retain} messages, not ${retain}`, site);
      },
    });
    this.messages$ = ownerless(new Observable((subscriber) => this.#subscribe(subscriber)));
  }

  /** Appends a message, exactly once even if a reply is lost. It does not wait for any subscriber. */
  async publish(message: T): Promise<void> {
    const data = this.#codec.encode(message);
    await calling(this.#cell.site, (wait) => this.#append(data, wait));
  }

  /**
   * Resolves once this object's subscribers will miss nothing that is published from then on.
   * If there is none yet, that goes for the next one.
   */
  ready(): Promise<void> {
    return calling(this.#cell.site, async (wait) => {
      const starts = this.#starts.size > 0 ? [...this.#starts] : [this.#reserve()];
      await wait.race(Promise.all(starts));
    });
  }

  /** Removes the topic and its messages from ZooKeeper. Subscribers, and objects that have used it, get `DestroyedError`. */
  destroy(): Promise<void> {
    return this.#cell.destroy();
  }

  async #append(data: Buffer, wait: Wait): Promise<void> {
    const { folder, site } = await this.#cell.attach(wait);
    let pushedOut: number | undefined;
    let missing: number | undefined;
    const append = ({ retain, next }: Log): Step<Log, void> => {
      pushedOut = next - retain;
      const writes: Write[] = [creation(site.runtime, `${folder}/messages/${next}`, 'persistent', data)];
      if (pushedOut >= 0 && pushedOut !== missing) writes.push(deletion(`${folder}/messages/${pushedOut}`));
      return { result: undefined, state: { retain, next: next + 1 }, writes };
    };
    for (;;) {
      try {
        return await this.#cell.update(append, wait);
      } catch (error) {
        // Someone has deleted the old message already, which must not block the topic.
        if (!isRefusal(error, 'NO_NODE') || missing === pushedOut) throw error;
        missing = pushedOut;
      }
    }
  }

  #reserve(): Promise<Position> {
    return (this.#reserved ??= this.#findEnd().catch((error: unknown) => {
      this.#reserved = undefined;
      throw error;
    }));
  }

  #findEnd(): Promise<Position> {
    return waiting(this.#cell.site, FOREVER, (wait) =>
      this.#cell.query(
        async (incarnation, reader) => ({ incarnation, next: (await incarnation.read(reader)).state.next }),
        wait,
      ),
    );
  }

  #subscribe(subscriber: Subscriber<T>): () => void {
    const start = this.#reserved ?? this.#findEnd();
    this.#reserved = undefined;
    this.#starts.add(start);
    start.then(
      (position) => {
        const look = (lookout: Lookout): Promise<void> => this.#catchUp(position, lookout, subscriber);
        if (!subscriber.closed) watching(this.#cell.site.runtime, look).subscribe(subscriber);
      },
      (error: unknown) => endWith(subscriber, error),
    );
    return () => void this.#starts.delete(start);
  }

  async #catchUp(position: Position, lookout: Lookout, subscriber: Subscriber<T>): Promise<void> {
    const { incarnation } = position;
    const { state } = await incarnation.read(lookout);
    while (position.next < state.next && !subscriber.closed) {
      const length = Math.min(READS_IN_FLIGHT, state.next - position.next);
      const paths = Array.from({ length }, (_, i) => `${incarnation.folder}/messages/${position.next + i}`);
      const nodes = await Promise.all(paths.map((path) => lookout.session.read('getData', path)));
      for (const [i, node] of nodes.entries()) {
        if (!node) {
          // The message is also missing if the topic has been destroyed, and then this read says so.
          await incarnation.read(lookout);
          const message = `this subscriber fell more than the ${state.retain} retained messages behind`;
          throw new CoordinationError('FELL_BEHIND', message, incarnation.site);
        }
        position.next++;
        subscriber.next(this.#codec.decode(node.data, paths[i]!));
      }
    }
  }
}
