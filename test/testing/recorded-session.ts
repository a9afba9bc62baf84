import type {
  Connection,
  Connector,
  Create,
  Handshake,
  Reply,
  SessionOptions,
} from '../../src/core/connection.js';
import { NO_DATA, OPEN_ACL, type CreateMode } from '../../src/core/znode.js';

/** A bare connection, and a record of all that its listener is told. */
export class RecordedSession {
  readonly connection: Connection;
  /** `connected`, `disconnected`, `attemptFailed`, `expired` and `authFailed`, in order. */
  readonly states: string[] = [];
  /** Such as `NodeDeleted /a`. */
  readonly events: string[] = [];
  readonly handshakes: Handshake[] = [];
  #wakers: (() => void)[] = [];

  constructor(connector: Connector, { timeoutMs = 30_000, auth, sasl }: Partial<SessionOptions> = {}) {
    this.connection = connector(
      { timeoutMs, auth, sasl },
      {
        connected: (handshake) => {
          this.handshakes.push(handshake);
          this.#record(this.states, 'connected');
        },
        disconnected: () => this.#record(this.states, 'disconnected'),
        attemptFailed: () => this.#record(this.states, 'attemptFailed'),
        ended: (reason) => this.#record(this.states, reason),
        notified: (type, path) => this.#record(this.events, `${type} ${path}`),
      },
    );
  }

  get id(): bigint {
    return this.handshakes[0]!.sessionId;
  }

  readonly send: Connection['send'] = (request) => this.connection.send(request);

  /** Waits until the latest state is one of these. */
  async reaches(...states: string[]): Promise<void> {
    await this.until(() => states.includes(this.states.at(-1) ?? ''));
  }

  /** Checks the condition now, and whenever the listener is called. */
  async until(condition: () => boolean): Promise<void> {
    while (!condition()) await new Promise<void>((wake) => this.#wakers.push(wake));
  }

  #record(list: string[], entry: string): void {
    list.push(entry);
    for (const wake of this.#wakers.splice(0)) wake();
  }
}

export function create(path: string, mode: CreateMode = 'persistent', data: Buffer = NO_DATA): Create {
  return { op: 'create', path, data, acl: OPEN_ACL, mode };
}

export function valueOf<T>(reply: Reply<T>): T {
  if (!reply.ok) throw new Error(`The request failed with ${reply.code}`);
  return reply.value;
}
