/** The process of one of a scenario's clients. */
import type { Client } from '../../client/client.js';
import { currentContext } from '../../client/drain.js';
import { runtimeOf, type Runtime } from '../../client/runtime.js';
import type { Diagnostic } from '../../core/diagnostics.js';
import { Cancellation } from '../../core/cancellation.js';
import type { Endpoint, SimulatedEnsemble } from '../simulation/ensemble.js';
import { Machine } from './machine.js';
import type { VirtualTime } from './virtual-time.js';

const MOST_CALLS_AT_ONE_MOMENT = 100_000;
const MOST_CALLS_ONCE_CLOSED = 1000;

export type LockMessage = Extract<Diagnostic, { holdId: number }>;

export class SimulatedProcess extends Machine {
  name = '';
  /** Absent until it has connected. */
  client: Client | undefined;
  readonly endpoint: Endpoint;
  /** Cancelled with the error that its calls get from then on. */
  readonly crashed = new Cancellation();
  /** By their `holdId`. */
  readonly holds = new Map<number, LockMessage>();
  /** By their `holdId`. One that was aborted stays, since nothing is published for that. */
  readonly waits = new Map<number, LockMessage>();
  readonly #onSpin: (what: string) => void;
  #calls = { atMs: 0, count: 0 };

  constructor(time: VirtualTime, ensemble: SimulatedEnsemble, onSpin: (what: string) => void) {
    super(time);
    this.endpoint = ensemble.endpoint(this);
    this.#onSpin = onSpin;
  }

  /** Only once it has connected. */
  get runtime(): Runtime {
    return runtimeOf(this.client);
  }

  /** Whether it has connected, and has neither closed nor crashed. */
  get isAlive(): boolean {
    return this.client !== undefined && !this.runtime.ended.cancelled;
  }

  /** Whether the running code is inside a function that this client runs, such as that of a `withLock`. */
  get runsThisCode(): boolean {
    return this.client !== undefined && currentContext()?.body?.runsIn(this.runtime.drain) === true;
  }

  /** A loop of calls that all settle at once would keep the next step from ever coming. */
  override admitsCall(): boolean {
    if (this.#calls.atMs !== this.now()) this.#calls = { atMs: this.now(), count: 0 };
    const isClosed = this.client?.state === 'closed';
    const most = isClosed ? MOST_CALLS_ONCE_CLOSED : MOST_CALLS_AT_ONE_MOMENT;
    if (++this.#calls.count <= most) return true;
    const after = ` after it ${this.crashed.cancelled ? 'had crashed' : 'was closed'}. Give up on ClosedError`;
    this.#onSpin(`${this.name} was called ${most} times with no time passing${isClosed ? after : ''}`);
    return false;
  }

  hear(message: Diagnostic): void {
    if (!('holdId' in message)) return;
    this.waits.delete(message.holdId);
    this.holds.delete(message.holdId);
    if (message.is === 'wait') this.waits.set(message.holdId, message);
    if (message.is === 'grant') this.holds.set(message.holdId, message);
  }

  /** Nothing more of it reaches a server. It is closed, not stopped, or its callers would be waited for in vain. */
  override crash(): void {
    this.endpoint.partition();
    void this.runtime.close();
    this.crashed.cancel(this.runtime.ended.reason);
  }
}
