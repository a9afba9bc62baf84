/**
 * One leader's epoch. It orders the writes, and is the only one to judge sessions: when they expire, and which server
 * may write for each. All but a write it decides alone, so it goes on deciding after it has been deposed.
 */
import type { Failure } from '../../core/connection.js';
import { noop, type Undo } from '../../core/undo.js';
import { Lane } from './lane.js';
import type { Deed, Log, Origin, SessionRecord, Txn } from './log.js';
import type { Surroundings } from './surroundings.js';

interface Tracked {
  readonly record: SessionRecord;
  expiresAtMs: number;
  /** The server that it last shook hands with. */
  owner: number | undefined;
  stopTimer: Undo;
}

export class Leader {
  readonly server: number;
  /** Whether the others have given it up. */
  isDeposed = false;
  /** What awaits a quorum. A function is a follower's sync, which waits for what was proposed before it. */
  readonly proposals: Lane<Txn | (() => void)>;
  readonly #surroundings: Surroundings;
  /** A session leaves as its end is proposed. */
  readonly #sessions = new Map<bigint, Tracked>();
  #zxid: bigint;

  /** Every session gets a whole timeout anew. */
  constructor(
    surroundings: Surroundings,
    server: number,
    epoch: number,
    log: Log,
    commit: (txn: Txn) => void,
  ) {
    const { clock } = surroundings;
    this.#surroundings = surroundings;
    this.server = server;
    this.#zxid = BigInt(epoch) << 32n;
    this.proposals = new Lane(clock, {
      clock,
      receive: (item) => (typeof item === 'function' ? item() : commit(item)),
    });
    for (const record of log.sessions.values()) this.#track(record, undefined);
  }

  get uncommitted(): Txn[] {
    return this.proposals.items.filter((item) => typeof item !== 'function');
  }

  /** The transaction that opens its epoch. */
  first(): Txn {
    return this.#txn({ kind: 'epoch' }, undefined, undefined);
  }

  /** Gives whether the session lives. */
  touch(sessionId: bigint): boolean {
    const session = this.#sessions.get(sessionId);
    if (session) session.expiresAtMs = this.#deadlineOf(session.record);
    return session !== undefined;
  }

  /** For a handshake: gives the session if it lives, and moves it to that server. */
  revalidate(sessionId: bigint, server: number): SessionRecord | undefined {
    if (!this.touch(sessionId)) return undefined;
    const session = this.#sessions.get(sessionId)!;
    session.owner = server;
    return session.record;
  }

  hasMoved(sessionId: bigint, from: number): boolean {
    return (this.#sessions.get(sessionId)?.owner ?? from) !== from;
  }

  propose(deed: Deed, origin?: Origin): void {
    if (deed.kind === 'open') this.#track(deed.session, origin?.server);
    if (deed.kind === 'close') {
      const session = this.#sessions.get(deed.session.id);
      // Its end is on the way already, and will close the link.
      if (!session) return;
      session.stopTimer();
      this.#sessions.delete(deed.session.id);
    }
    const failure = deed.kind === 'update' ? this.#judge(deed, origin!.server) : undefined;
    this.#zxid++;
    this.proposals.pass(this.#txn(deed, origin, failure), this.#surroundings.peerLatencyMs());
  }

  /** With no proposal under way, a sync needs no quorum. */
  sync(done: () => void): void {
    if (this.proposals.isEmpty) done();
    else this.proposals.push(done, 0);
  }

  depose(): void {
    this.isDeposed = true;
    this.proposals.setBlocked(true);
  }

  stop(): void {
    this.depose();
    for (const { stopTimer } of this.#sessions.values()) stopTimer();
    this.#sessions.clear();
  }

  /** The session is checked at each step of a multi, and so not at all in an empty one. */
  #judge({ session, request }: Extract<Deed, { kind: 'update' }>, server: number): Failure | undefined {
    if (request.op === 'multi' && request.writes.length === 0) return undefined;
    if (this.hasMoved(session.id, server)) return { ok: false, code: 'SESSION_MOVED' };
    if (this.#sessions.has(session.id)) return undefined;
    return { ok: false, code: 'SESSION_EXPIRED', ...(request.op === 'multi' && { step: 0 }) };
  }

  #txn(deed: Deed, origin: Origin | undefined, reply: Failure | undefined): Txn {
    return { zxid: this.#zxid, time: this.#surroundings.clock.wallClock(), deed, origin, reply };
  }

  #track(record: SessionRecord, owner: number | undefined): void {
    const { clock } = this.#surroundings;
    const session: Tracked = { record, owner, expiresAtMs: this.#deadlineOf(record), stopTimer: noop };
    const check = (): void => {
      if (clock.now() < session.expiresAtMs) session.stopTimer = clock.at(session.expiresAtMs, check, true);
      else this.propose({ kind: 'close', session: record, reason: 'expired' });
    };
    this.#sessions.set(record.id, session);
    check();
  }

  /** Sessions expire on ticks. */
  #deadlineOf({ timeoutMs }: SessionRecord): number {
    const { clock, tickMs } = this.#surroundings;
    return (Math.floor((clock.now() + timeoutMs) / tickMs) + 1) * tickMs;
  }
}
