import type { Handshake, Request, SessionOptions } from '../core/connection.js';
import { SYSTEM, type Platform } from '../core/platform.js';
import type { Server } from './connect-string.js';
import type { Dialer } from './dialer.js';
import { SessionOver, type Link } from './link.js';
import { logIn } from './login.js';
import { malformed } from './reader.js';
import { authFrame, connectFrame, setWatchesFrame } from './requests.js';
import { Watches } from './watches.js';

const MAX_TIMEOUT_MS = 2 ** 31 - 1;

/** What outlives a link (the session's id, how far it has seen, its watches), and how a new link gets it. */
export class WireSession {
  readonly watches = new Watches();
  /** What we ask for, until a server has said what we get. From then on, the least that any has granted. */
  timeoutMs: number;
  readonly #options: SessionOptions;
  readonly #platform: Platform;
  #id = 0n;
  #password: Buffer = Buffer.alloc(16);
  #zxid = 0n;
  #downSinceMs = 0;
  #restoringOn: Link | undefined;

  constructor(options: SessionOptions, platform: Platform = SYSTEM) {
    this.#platform = platform;
    this.#downSinceMs = platform.now();
    this.#options = options;
    this.timeoutMs = Math.min(Math.ceil(options.timeoutMs), MAX_TIMEOUT_MS);
  }

  /** Whether a server has granted it. */
  get exists(): boolean {
    return this.#id !== 0n;
  }

  /** Opens `link` and makes it this session's: the handshake, then the identity, then the watches. */
  async attach(link: Link, dialer: Dialer, server: Server): Promise<Handshake> {
    // A server refuses a client that has seen more than it has, and one whose data was wiped does so for
    // ever. Once the session may well be over, we claim to have seen nothing, and so get an answer.
    const overdue = this.exists && this.#platform.now() - this.#downSinceMs > this.timeoutMs;
    const handshake = await this.#shakeHands(link, dialer, server, overdue ? 0n : this.#zxid);
    if (this.#options.sasl) await logIn(link, this.#options.sasl, this.#platform.uuid());
    if (this.#options.auth) await link.require(authFrame(this.#options.auth));
    if (overdue) {
      // The server may merely lag, and we must never read the past.
      await link.require({ op: 'sync', path: '/' });
      // Still behind, it was restored from a backup: any watched node may differ from what we saw.
      if (link.zxid < this.#zxid) this.#zxid = 0n;
    }
    await this.#restoreWatches(link);
    return handshake;
  }

  /**
   * Notes the loss of a link that was fully attached. No other link may move the zxid: its replies reflect
   * changes that watches not yet restored have missed, and the next server would not report those.
   */
  detach(link: Link): void {
    if (link.zxid > this.#zxid) this.#zxid = link.zxid;
    this.#downSinceMs = this.#platform.now();
  }

  /** Forgets a watch while no link is attached. */
  forgetWatch(request: Extract<Request, { op: 'removeWatches' }>): void {
    const known = this.watches.forget(request.path, request.kind);
    // It may be on its way to a server already, which would keep it. Either answer to this means it is gone.
    if (known) this.#restoringOn?.send(request, () => undefined);
  }

  async #shakeHands(link: Link, dialer: Dialer, server: Server, zxid: bigint): Promise<Handshake> {
    let sentAtMs = 0;
    const { sessionId, timeoutMs, password } = await link.open(dialer, server, () => {
      sentAtMs = this.#platform.now();
      return connectFrame(zxid, this.timeoutMs, this.#id, this.#password);
    });
    if (timeoutMs === 0 && this.exists) throw new SessionOver('expired');
    if (timeoutMs === 0 || sessionId === 0n) throw malformed('a handshake that grants no session');
    if (this.exists && sessionId !== this.#id) throw malformed('a handshake for another session');
    // A restarted server or a new leader expires a session by the timeout of its creation, whatever was granted since.
    this.timeoutMs = this.exists ? Math.min(this.timeoutMs, timeoutMs) : timeoutMs;
    this.#id = sessionId;
    this.#password = password;
    return { sessionId, timeoutMs: this.timeoutMs, sentAtMs };
  }

  async #restoreWatches(link: Link): Promise<void> {
    this.#restoringOn = link;
    const frames = this.watches.batches().map((batch) => setWatchesFrame(this.#zxid, batch));
    await Promise.all(frames.map((frame) => link.require(frame)));
  }
}
