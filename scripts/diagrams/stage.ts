/**
 * Runs clients in lock-step, so that a scene gives the same trace every time, on any server.
 *
 * Their clock moves only between a scene's steps. What the server sends waits in an inbox, and one client at a time
 * reads its own until it has nothing more to do.
 */
import { randomUUID } from 'node:crypto';
import { setImmediate } from 'node:timers/promises';
import type { Client } from '../../src/client/client.js';
import { openClient } from '../../src/client/connect.js';
import { readSettings } from '../../src/client/options.js';
import type { Connection, Connector } from '../../src/core/connection.js';
import { Platform } from '../../src/core/platform.js';
import type { Undo } from '../../src/core/undo.js';

/** Long enough for a client to tidy up, and short enough for no hold in a scene to last a second. */
const STEP_MS = 120;

export class StoppedClock extends Platform {
  #nowMs = 0;
  readonly #timers = new Set<{ readonly atMs: number; readonly callback: () => void }>();

  readonly now = (): number => this.#nowMs;
  readonly wallClock = this.now;
  readonly random = (): number => 0.5;
  readonly uuid = randomUUID;

  shortly(delayMs: number, callback: () => void): Undo {
    return this.timer(delayMs, callback);
  }

  /** Runs the next timer, and gives false if there is none by then. */
  tick(untilMs: number): boolean {
    const [next] = [...this.#timers].filter(({ atMs }) => atMs <= untilMs).sort((a, b) => a.atMs - b.atMs);
    this.#nowMs = next?.atMs ?? untilMs;
    if (next && this.#timers.delete(next)) next.callback();
    return next !== undefined;
  }

  protected timer(delayMs: number, callback: () => void): Undo {
    const timer = { atMs: this.#nowMs + delayMs, callback };
    this.#timers.add(timer);
    return () => void this.#timers.delete(timer);
  }
}

interface Inbox {
  readonly connection: Connection;
  readonly events: (() => void)[];
  readonly replies: (() => void)[];
}

export class Stage implements AsyncDisposable {
  readonly clock = new StoppedClock();
  readonly #connectorOn: (platform: Platform) => Connector;
  readonly #inboxes: Inbox[] = [];
  readonly #clients: Client[] = [];

  constructor(connectorOn: (platform: Platform) => Connector) {
    this.#connectorOn = connectorOn;
  }

  async connect(name: string): Promise<Client> {
    const settings = readSettings({ name, sessionTimeout: 60_000 }, '', this.clock);
    const client = await openClient(this.#withInbox(this.#connectorOn(this.clock)), settings, ['the stage']);
    this.#clients.push(client);
    return client;
  }

  /** Makes each call once all that followed from the one before has happened. By the end they must all have succeeded. */
  async play(...steps: (() => Promise<unknown>)[]): Promise<void> {
    const failures: unknown[] = [];
    let unsettled = steps.length;
    for (const step of steps) {
      step().then(
        () => unsettled--,
        (error: unknown) => failures.push(error),
      );
      const untilMs = this.clock.now() + STEP_MS;
      do await this.#settle();
      while (this.clock.tick(untilMs));
    }
    if (unsettled > 0)
      throw new AggregateError(failures, `${unsettled} of the scene's calls have not succeeded`);
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await Promise.all(this.#clients.map((client) => client.close()));
  }

  #withInbox(connector: Connector): Connector {
    return (options, listener) => {
      const events: Inbox['events'] = [];
      const replies: Inbox['replies'] = [];
      const connection = connector(options, {
        ...listener,
        notified: (type, path) => events.push(() => listener.notified(type, path)),
      });
      this.#inboxes.push({ connection, events, replies });
      return {
        send: (request) =>
          connection
            .send(request)
            .then((reply) => new Promise((resolve) => replies.push(() => resolve(reply)))),
        drop: () => connection.drop(),
        close: () => connection.close(),
      };
    };
  }

  async #settle(): Promise<void> {
    for (;;) {
      await setImmediate();
      // The first round follows all requests, and the second all the events that those have caused.
      for (let round = 0; round < 2; round++)
        await Promise.all(this.#inboxes.map(({ connection }) => connection.send({ op: 'sync', path: '/' })));
      // Whoever has made a request goes on first.
      const reader =
        this.#inboxes.find(({ replies }) => replies.length > 0) ??
        this.#inboxes.find(({ events }) => events.length > 0);
      if (!reader) return;
      for (const deliver of [...reader.events.splice(0), ...reader.replies.splice(0)]) deliver();
    }
  }
}
