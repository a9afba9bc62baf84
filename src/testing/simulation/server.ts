/** One server: its copy of the tree, and its clients. Between a leader's end and the next election it serves nobody. */
import type { Reply } from '../../core/connection.js';
import { Reaper } from '../memory/reaper.js';
import { childCount } from '../memory/tree.js';
import { Attendant, type Station } from './attendant.js';
import { Replica, type Log, type Origin, type SessionRecord } from './log.js';
import type { Hello } from './messages.js';
import type { Role } from './role.js';
import type { Stream } from './stream.js';
import type { Surroundings } from './surroundings.js';

const DONE: Reply<undefined> = { ok: true, value: undefined };

export class Server implements Station {
  readonly index: number;
  readonly replica: Replica;
  role: Role | undefined;
  throttledUntilMs = -Infinity;
  cutOffUntilMs = -Infinity;
  readonly #surroundings: Surroundings;
  readonly #reaper: Reaper;
  /** By session, from the moment that a handshake has come. */
  readonly #links = new Map<bigint, Pick<Stream, 'hangUp'>>();
  /** The latest link that any server has accepted for each endpoint. */
  readonly #latest: Map<number, Stream>;
  #lastSessionId: bigint;

  constructor(surroundings: Surroundings, index: number, log: Log, latest: Map<number, Stream>) {
    this.#surroundings = surroundings;
    this.index = index;
    this.#latest = latest;
    this.#lastSessionId = BigInt(index + 1) << 56n;
    this.#reaper = new Reaper(surroundings.clock, ({ path }) => {
      if (this.leads) this.role!.leader.propose({ kind: 'reap', path });
    });
    this.replica = new Replica(log, (container) => {
      if (this.leads) this.#reaper.add(container);
    });
  }

  /** Whether it thinks so. */
  get leads(): boolean {
    return this.role?.leader.server === this.index;
  }

  /** It catches up before it serves. */
  start(role: Role): void {
    while (this.replica.backlog > 0) this.replica.applyNext();
    this.role = role;
    if (!this.leads) return;
    const { tree } = this.replica.database;
    for (const node of tree.paths().map((path) => tree.get(path)!))
      if (node.isContainer && node.created > 0 && childCount(node) === 0) this.#reaper.add(node);
  }

  stop(): void {
    this.role?.stop();
    this.role = undefined;
    for (const link of this.#links.values()) link.hangUp();
    this.#links.clear();
  }

  /** Applies the next transaction of the log, and gives the step that answers whoever waits for it here. */
  applyNext(): () => void {
    const { deed, origin, reply = DONE } = this.replica.applyNext();
    return () => {
      if (origin?.server === this.index) origin.done(reply);
      if (deed.kind === 'close') this.#hangUpOn(deed.session.id);
    };
  }

  accept(stream: Stream): void {
    stream.onMessage = (message) => {
      if (message.kind === 'handshake') this.#greet(stream, message);
    };
  }

  originOf(stream: Stream, done: Origin['done']): Origin {
    return {
      server: this.index,
      done,
      isSuperseded: () => this.#latest.get(stream.ends.endpoint) !== stream,
    };
  }

  #greet(stream: Stream, { zxid, sessionId, timeoutMs }: Hello): void {
    const { role } = this;
    if (!role) return stream.hangUp();
    if (zxid > this.replica.zxid) {
      this.#surroundings.note('client ahead of its server');
      return stream.hangUp();
    }
    const id = sessionId || ++this.#lastSessionId;
    this.#hangUpOn(id);
    this.#links.set(id, stream);
    if (sessionId) {
      return role.ask(() => {
        const session = role.leader.revalidate(id, this.index);
        role.tell(() => this.#answer(stream, role, id, session));
      });
    }
    const granted = Math.max(timeoutMs, 2 * this.#surroundings.tickMs);
    const session = { id, endpoint: stream.ends.endpoint, timeoutMs: granted };
    const origin = this.originOf(stream, () => this.#answer(stream, role, id, session));
    role.ask(() => role.leader.propose({ kind: 'open', session }, origin));
  }

  #answer(stream: Stream, role: Role, id: bigint, session: SessionRecord | undefined): void {
    if (this.#links.get(id) !== stream) return;
    if (!session) {
      stream.send({ kind: 'refused' });
      return this.#hangUpOn(id);
    }
    if (role.leader.isDeposed) this.#surroundings.note('handshake with a deposed leader');
    this.#links.set(id, new Attendant(this.#surroundings, this, role, stream, session));
    this.#latest.set(session.endpoint, stream);
    stream.send({ kind: 'accepted', sessionId: id, timeoutMs: session.timeoutMs });
  }

  #hangUpOn(sessionId: bigint): void {
    this.#links.get(sessionId)?.hangUp();
    this.#links.delete(sessionId);
  }
}
