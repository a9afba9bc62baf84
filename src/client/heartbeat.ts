/**
 * Keeps a session and its lease alive on one link, and drops that link if it goes silent.
 *
 * One server's word proves nothing: a follower that is cut off answers pings, and a deposed leader accepts
 * handshakes and answers syncs. A multi needs a quorum. So a handshake counts only once a multi has followed it.
 *
 * The leader expires a session a timeout after it last heard of it, and a follower passes on what it hears only
 * when the leader pings it, every half tick. So an answered beat proves that the follower has been pinged since the
 * one before, and has sent its report. That may still be lost, if the ping came late. But a sync that follows travels
 * behind the report, and once it is answered the lease runs from the time that the beat before was sent.
 *
 * With a timeout T, a beat goes out T/2 into the 0.9 T that the lease is known to last. Giving up on it after T/5
 * leaves another T/5 to reach a different server before any hold is lost.
 */
import { Cancellation } from '../core/cancellation.js';
import type { Handshake, Reply, Request } from '../core/connection.js';
import type { Platform } from '../core/platform.js';
import { noop, type Undo } from '../core/undo.js';
import type { Audit } from './audit.js';
import type { Lease, Moment } from './lease.js';
import { failed } from './replies.js';

/** What a heartbeat needs of its session. */
export interface Pulse {
  readonly platform: Platform;
  readonly lease: Lease;
  readonly audit: Audit;
  /** Whether the session may have nodes. Without any it has nothing to lose, and a sync will do for a beat. */
  mayHaveNodes(): boolean;
  send(request: Request): Promise<Reply<unknown>>;
  sendAhead(request: Request): Promise<Reply<unknown>>;
  /** Drops the link if it is silent for that long, and for as long as an upload may take on top. */
  dropIfSilent(limitMs: number): Undo;
}

const RETRY_THROTTLED_MS = 20;

export class Heartbeat {
  readonly #pulse: Pulse;
  readonly #link: Cancellation;
  readonly #timeoutMs: number;
  readonly #patienceMs: number;
  #previous: Moment;

  /** It beats until `link` is cancelled. */
  constructor(pulse: Pulse, link: Cancellation, { timeoutMs, sentAtMs }: Handshake) {
    const { platform } = pulse;
    const handshakeMs = platform.now() - sentAtMs;
    this.#pulse = pulse;
    this.#link = link;
    this.#timeoutMs = timeoutMs;
    this.#patienceMs = Math.min(Math.max(timeoutMs / 5, 4 * handshakeMs), timeoutMs / 2);
    this.#previous = { ms: sentAtMs, wallMs: platform.wallClock() - handshakeMs };
  }

  /** Gives whether a quorum stands behind this link's server. */
  confirm(): Promise<boolean> {
    return this.#beat(true);
  }

  /** Starts the lease from the handshake, which must have been confirmed or have created the session. */
  start(): void {
    this.#pulse.lease.extend(this.#previous, this.#timeoutMs);
    void this.#keepBeating();
  }

  async #keepBeating(): Promise<void> {
    const { platform } = this.#pulse;
    for (;;) {
      await this.#rest();
      if (this.#link.cancelled) return;
      const sent = { ms: platform.now(), wallMs: platform.wallClock() };
      if (!(await this.#beat(this.#pulse.mayHaveNodes()))) continue;
      this.#allowForStep(sent);
      void this.#extendFrom(this.#previous);
      this.#previous = sent;
    }
  }

  /** A session with no nodes needs no sync: the write that makes its first travels behind the report too. */
  async #extendFrom(reported: Moment): Promise<void> {
    if (this.#pulse.mayHaveNodes() && !(await this.#beat(false))) return;
    this.#pulse.lease.extend(reported, this.#timeoutMs);
  }

  /** Sleeps for a quarter of the timeout. If the lease falls into doubt meanwhile, it asks the ensemble at once. */
  async #rest(): Promise<void> {
    const { platform, lease } = this.#pulse;
    const rested = new Cancellation();
    lease.doubted.opened(rested).then(async () => {
      const sent = { ms: platform.now(), wallMs: platform.wallClock() };
      if (await this.#beat(true)) this.#allowForStep(sent);
    }, noop);
    await platform.sleep(this.#timeoutMs / 4, this.#link);
    rested.cancel();
  }

  /**
   * No session outlives a suspension of two timeouts, so if this one has been answered since, the wall clock was
   * set forward. After a shorter gap it might be about to expire, and only the beats that follow can tell.
   */
  #allowForStep(answered: Moment): void {
    const { ms, wallMs } = this.#previous;
    const stepMs = answered.wallMs - wallMs - (answered.ms - ms);
    if (stepMs < 2 * this.#timeoutMs) return;
    this.#previous = { ms, wallMs: wallMs + stepMs };
    this.#pulse.lease.allowForStep(stepMs);
  }

  /** Gives whether it was answered on this link. */
  async #beat(needsQuorum: boolean): Promise<boolean> {
    const pulse = this.#pulse;
    const { audit, platform } = pulse;
    const stopWatching = pulse.dropIfSilent(this.#patienceMs);
    try {
      for (let isRepeat = false; !this.#link.cancelled; isRepeat = true) {
        const [first = [], ...others] = needsQuorum ? audit.batches() : [];
        const answer = pulse.sendAhead(
          needsQuorum
            ? { op: 'multi', writes: first, isBeat: true }
            : { op: 'sync', path: '/', isBeat: true },
        );
        // The pipeline itself repeats these.
        for (const writes of isRepeat ? [] : others)
          void pulse.send({ op: 'multi', writes, isBeat: true }).then((reply) => audit.review(writes, reply));
        const reply = await answer;
        audit.review(first, reply);
        // The failure of a multi is a transaction too, which the quorum has committed.
        if (!failed(reply, 'THROTTLED'))
          return !this.#link.cancelled && (reply.ok || reply.step !== undefined);
        await platform.sleep(RETRY_THROTTLED_MS, this.#link);
      }
      return false;
    } finally {
      stopWatching();
    }
  }
}
