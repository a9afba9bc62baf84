import { Cancellation } from '../core/cancellation.js';
import type { Results } from '../core/connection.js';
import { Gate } from '../core/gate.js';
import { after, type Undo } from '../core/timers.js';
import type { NodeEventType } from '../core/znode.js';
import { SessionEnded, valueOrNull, type Reader, type ReadOp } from './replies.js';
import type { Session } from './session.js';
import type { Watch, WatchListener } from './watch-registry.js';

export interface NodeEvent {
  readonly type: NodeEventType;
  readonly path: string;
}

/** The heart of every wait: read some nodes, sleep until one of them changes, read again. Close it when done. */
export class Lookout implements Reader {
  readonly session: Session;
  readonly #watches = new Set<Watch>();
  readonly #changed = new Gate();
  readonly #listener: WatchListener;
  readonly #stopListening: Undo;
  #events: NodeEvent[] = [];
  #closed = false;

  constructor(session: Session, onEvent?: WatchListener) {
    this.session = session;
    this.#listener = (type, path) => {
      this.#events.push({ type, path });
      this.#changed.open();
      onEvent?.(type, path);
    };
    this.#stopListening = session.ended.onCancel(() => this.#changed.open());
  }

  /** Whether something that was read may have changed since `next` last returned. */
  get isStale(): boolean {
    return this.#events.length > 0 || this.session.ended.cancelled;
  }

  /** Reads a node and watches it, also for its creation if it is absent. */
  async read<Op extends ReadOp>(op: Op, path: string): Promise<Results[Op] | null> {
    for (;;) {
      const found = await this.readIfPresent(op, path);
      if (found || op === 'exists' || !(await this.readIfPresent('exists', path))) return found;
    }
  }

  /** For a node that never comes back: unless `op` is `exists`, an absent one leaves no watch behind. */
  async readIfPresent<Op extends ReadOp>(op: Op, path: string): Promise<Results[Op] | null> {
    if (this.#closed) return this.session.read(op, path);
    const watch = this.session.watches.listen(op, path, this.#listener);
    this.#watches.add(watch);
    return valueOrNull(await this.session.watches.arm(op, watch), path);
  }

  /** Gives the events since it last returned, waiting for one if there are none. */
  async next(cancellation?: Cancellation): Promise<NodeEvent[]> {
    if (!this.isStale) await this.#changed.opened(cancellation);
    cancellation?.throwIfCancelled();
    if (this.session.ended.cancelled) throw new SessionEnded();
    return this.#events.splice(0);
  }

  /** Like `next`, but gives whether there was an event. The time limit, and cancellation, give false. */
  async changesWithin(limitMs: number, cancellation?: Cancellation): Promise<boolean> {
    const quiet = new Cancellation();
    const stopTimer = limitMs === Infinity ? undefined : after(limitMs, () => quiet.cancel());
    const stopListening = cancellation?.onCancel(() => quiet.cancel());
    try {
      await this.next(quiet);
      return true;
    } catch (error) {
      if (quiet.cancelled) return false;
      throw error;
    } finally {
      stopTimer?.();
      stopListening?.();
    }
  }

  close(): void {
    this.#closed = true;
    this.#stopListening();
    for (const watch of this.#watches) this.session.watches.leave(watch, this.#listener);
    this.#watches.clear();
  }
}

/** Runs `body` with a lookout that is closed afterwards. */
export async function lookingOut<T>(
  session: Session,
  body: (lookout: Lookout) => Promise<T>,
  onEvent?: WatchListener,
): Promise<T> {
  const lookout = new Lookout(session, onEvent);
  try {
    return await body(lookout);
  } finally {
    lookout.close();
  }
}
