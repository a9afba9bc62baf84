import { BehaviorSubject } from 'rxjs';

import { checkNumber, checkOptions, wanted } from '../core/arguments.js';
import { CallSites } from '../core/call-site.js';
import { Cancellation } from '../core/cancellation.js';
import type { Connector } from '../core/connection.js';
import { detached } from '../core/context.js';
import { diagnostics } from '../core/diagnostics.js';
import { ClosedError, refusal } from '../core/errors.js';
import { Gate } from '../core/gate.js';
import { afterContinuations, type Platform } from '../core/platform.js';
import { noop, type Undo } from '../core/undo.js';
import { Drain } from './drain.js';
import type { ClientState, Settings } from './options.js';
import { SessionEnded } from './replies.js';
import { Session, type SessionChange } from './session.js';
import { YoungCalls } from './young-calls.js';

/** A link that answers nothing for this long, or for a few handshakes if that is longer, is not healthy. */
const UNHEALTHY_SILENCE_MS = 750;

/** The options of `Client.close`. */
export interface CloseOptions {
  /** How long to wait, in milliseconds, for holds, running functions and writes to end first. Default: 0. */
  readonly drain?: number | undefined;
}

/** What stands behind a `Client`: one session after another, until it is closed. */
export class Runtime {
  readonly settings: Settings;
  readonly platform: Platform;
  /** Cancelled, with the error that every later call gets, on `close()` or when authentication fails. */
  readonly ended = new Cancellation();
  /** What is under way. Its calls are cancelled with `ended`. */
  readonly drain: Drain;
  readonly youngCalls: YoungCalls;
  readonly callSites = new CallSites();
  readonly states = new BehaviorSubject<ClientState>('suspended');
  /** Why each server last failed to give us a link, or to keep one. */
  readonly failures = new Map<string, Error>();
  session: Session;

  readonly #connector: Connector;
  readonly #changed = new Gate();
  #isClosing = false;
  #onClosed: (done: Promise<void>) => void = noop;
  readonly #closed = new Promise<void>((resolve) => (this.#onClosed = resolve));
  #lastFailure: { readonly cause: Error; readonly atMs: number } | undefined;

  constructor(connector: Connector, settings: Settings) {
    this.#connector = connector;
    this.settings = settings;
    this.platform = settings.platform;
    this.drain = new Drain(this.platform);
    this.youngCalls = new YoungCalls(this.platform);
    this.session = this.#openSession();
  }

  /**
   * Runs `work` on a connected session, and again on the next one if that session ends under it.
   * After `stop` it is not started again.
   */
  async acrossSessions<T>(work: (session: Session) => Promise<T>, stop?: Cancellation): Promise<T> {
    for (;;) {
      stop?.throwIfCancelled();
      this.ended.throwIfCancelled();
      if (!this.session.isConnected()) {
        await this.#changed.opened(stop);
        continue;
      }
      try {
        return await work(this.session);
      } catch (error) {
        if (!(error instanceof SessionEnded)) throw error;
      }
    }
  }

  /** Calls back, never at once, when the ensemble stops answering or if it has. */
  onUnreachable(callback: () => void): Undo {
    return this.session.onSilence(Math.max(UNHEALTHY_SILENCE_MS, 4 * this.session.handshakeMs), callback);
  }

  /** What last broke a link or kept us from one, unless that is too long ago to explain anything now. */
  recentFailure(): Error | undefined {
    const last = this.#lastFailure;
    return last && this.platform.now() - last.atMs <= 2 * this.session.timeoutMs ? last.cause : undefined;
  }

  /** Waits for a clean-up, but not for an ensemble that is unreachable. */
  async whileReachable(work: Promise<void>): Promise<void> {
    const unreachable = new Cancellation();
    const undo = this.onUnreachable(() => unreachable.cancel());
    await unreachable.bound(work).finally(undo);
  }

  /** Resolves once a `close()` that is under way has delivered the last replies. */
  async settled(): Promise<void> {
    if (this.#isClosing) await this.#closed.then(afterContinuations);
  }

  /** It rejects only for bad options, and then closes nothing. */
  async close(options?: CloseOptions): Promise<void> {
    const { drain: drainMs = 0 } = checkOptions(options, 'drain');
    if (checkNumber('drain', drainMs) < 0)
      throw new RangeError(wanted('drain', 'a number of milliseconds, 0 or more', drainMs));
    if (drainMs > 0 && !this.#isClosing) this.drain.begin(drainMs, () => this.#close());
    else this.#close();
    await this.#closed;
  }

  #close(): void {
    if (this.#isClosing) return;
    // Set first: the listeners that run below may call close() too.
    this.#isClosing = true;
    const error = new ClosedError('the client is closed');
    this.#end(error);
    // The holds are lost now, but the session keeps their nodes for as long as their bodies may need to stop.
    if (this.drain.hasHolders) this.session.lease.term.cancel('the client was closed');
    this.drain.afterGrace(() => this.#onClosed(this.session.close()));
    this.drain.end(error);
    this.#publish('closed');
    this.states.complete();
  }

  #openSession(): Session {
    const { name } = this.settings;
    const linkLost = (server: string, cause: Error): void => {
      this.failures.set(server, cause);
      this.#lastFailure = { cause, atMs: this.platform.now() };
    };
    const attemptFailed = (server: string, cause: Error): void => {
      linkLost(server, cause);
      diagnostics.retry({ client: name, operation: 'connect', reason: `${server}: ${cause.message}` }, this);
    };
    const changed = (change: SessionChange): void => this.#on(change);
    return detached(() => new Session(this.#connector, this.settings, { changed, attemptFailed, linkLost }));
  }

  #on(change: SessionChange): void {
    if (this.ended.cancelled) return;
    const { id } = this.session;
    if (change === 'authFailed') this.#end(this.session.refusal ?? refusal('AUTH_FAILED'));
    if (change === 'expired') this.session = this.#openSession();
    if (change === 'connected') this.#changed.open();
    this.#publish(change, id);
  }

  #end(error: Error): void {
    this.ended.cancel(error);
    for (const call of this.drain.calls) call.leave(error);
    this.#changed.open();
  }

  #publish(state: ClientState, sessionId: bigint = this.session.id): void {
    diagnostics.session({ client: this.settings.name, state, sessionId }, this);
    if (this.states.value !== 'closed') this.states.next(state);
  }
}

const runtimes = new WeakMap<object, Runtime>();

export function registerClient(client: object, runtime: Runtime): void {
  runtimes.set(client, runtime);
}

export function runtimeOf(client: unknown): Runtime {
  const runtime = runtimes.get(client as object);
  if (runtime) return runtime;
  // What came is not shown, since it may be options that hold credentials.
  const got = client instanceof Promise ? 'a promise' : `a value of type ${typeof client}`;
  throw new TypeError(
    `the first argument must be the client that \`await connect(...)\` gives, but got ${got}`,
  );
}

/** A table of things that all objects of one client share, such as the local waiters for a path. */
export function perClient<T>(): (runtime: Runtime) => Map<string, T> {
  const tables = new WeakMap<Runtime, Map<string, T>>();
  return (runtime) => {
    let table = tables.get(runtime);
    if (!table) tables.set(runtime, (table = new Map()));
    return table;
  };
}
