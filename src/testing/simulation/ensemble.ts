/**
 * An ensemble of ZooKeeper servers in one process, which clients reach through src/wire. docs/architecture.md says what
 * it models. It takes all its time and randomness from its clock, and has no timer while it has no session and no fault.
 */
import type { Undo } from '../../core/undo.js';
import { formatServer } from '../../wire/connect-string.js';
import type { Database } from '../memory/database.js';
import type { Activity } from '../memory/server.js';
import type { Refusal } from '../memory/transaction.js';
import type { Tree } from '../memory/tree.js';
import { Endpoint } from './endpoint.js';
import { Leader } from './leader.js';
import { Log, type Txn } from './log.js';
import type { Transit } from './messages.js';
import { Following, leading } from './role.js';
import { Server } from './server.js';
import type { Stream } from './stream.js';
import type { Clock, Incident, Surroundings } from './surroundings.js';

export type { Activity } from '../memory/server.js';
export type { Endpoint } from './endpoint.js';
export type { Message, Transit } from './messages.js';
export { INCIDENTS, type Clock, type Incident } from './surroundings.js';

export interface EnsembleOptions {
  /** Default: 3. */
  readonly servers?: 1 | 3;
  /** A session gets at least two ticks, and expires on one. Default: 200. */
  readonly tickMs?: number;
  /** For how many ticks a server that is cut off from its peers goes on serving. Default: 5. */
  readonly syncLimit?: number;
  /** Of each message. */
  readonly latencyMs?: () => number;
  /** That a client's read ends at a random byte. Default: 0.05. */
  readonly splitChance?: number;
  /** That a message travels with one that was sent at the same moment. Default: 0.85. */
  readonly joinChance?: number;
  /** Called just before each message arrives, at a client or a server. */
  readonly intercept?: (transit: Transit) => void;
}

/** Most steps among the servers take no time, since each delay costs a turn of the simulation. */
const PEER_DELAY_CHANCE = 0.15;

export class SimulatedEnsemble {
  readonly #surroundings: Surroundings;
  readonly #clock: Clock;
  readonly #log = new Log();
  readonly #servers: readonly Server[];
  readonly #addresses: readonly { readonly host: string; readonly port: number }[];
  readonly #patienceMs: number;
  readonly #observers = new Set<(activity: Activity) => void>();
  readonly #witnesses = new Set<(incident: Incident) => void>();
  /** The latest. Its server has applied the whole log. */
  #leader!: Leader;
  #epoch = 0;
  #lastEndpoint = 0;
  /** During an election or an isolation, a second one is ignored. */
  #isTroubled = false;

  constructor(clock: Clock, options: EnsembleOptions = {}) {
    // Cubed, so that most messages are quick and a few are overtaken by whole exchanges on other links.
    const { servers = 3, tickMs = 200, syncLimit = 5, latencyMs = () => clock.random() ** 3 * 4 } = options;
    this.#clock = clock;
    this.#patienceMs = syncLimit * tickMs;
    this.#surroundings = {
      clock,
      tickMs,
      latencyMs,
      peerLatencyMs: () => (servers > 1 && clock.random() < PEER_DELAY_CHANCE ? latencyMs() : 0),
      splitChance: options.splitChance ?? 0.05,
      joinChance: options.joinChance ?? 0.85,
      intercept: options.intercept,
      refusal: undefined,
      report: (activity) => this.#observers.forEach((observer) => observer(activity)),
      note: (incident) => this.#witnesses.forEach((witness) => witness(incident)),
    };
    const latest = new Map<number, Stream>();
    this.#servers = Array.from(
      { length: servers },
      (_, i) => new Server(this.#surroundings, i, this.#log, latest),
    );
    this.#addresses = this.#servers.map(({ index }) => ({ host: `server-${index + 1}`, port: 2181 }));
    this.#inaugurate(this.#servers, []);
  }

  /** As a connect string would have them. Nothing is ever looked up or dialled. */
  get addresses(): string[] {
    return this.#addresses.map(formatServer);
  }

  /** The index of the server that was elected last. */
  get leader(): number {
    return this.#leader.server;
  }

  /** The nodes, with all that has been committed. */
  get tree(): Tree {
    return this.#servers[this.leader]!.replica.database.tree;
  }

  /** Each server's. */
  get databases(): Database[] {
    return this.#servers.map(({ replica }) => replica.database);
  }

  /** The paths of the nodes that clients have made, sorted. */
  paths(): string[] {
    return this.tree.paths();
  }

  watchCount(): number {
    return this.databases.reduce(
      (sum, { watches }) => sum + watches.count('data') + watches.count('children'),
      0,
    );
  }

  /** A place on the network for one client, whose bytes arrive by the timers of its `machine`. */
  endpoint(machine: Clock = this.#clock): Endpoint {
    const id = ++this.#lastEndpoint;
    return new Endpoint(id, this.#surroundings, machine, {
      addresses: this.#addresses,
      accept: (stream) => this.#servers[stream.ends.server]!.accept(stream),
      expire: () => {
        const session = [...this.#log.sessions.values()].findLast(({ endpoint }) => endpoint === id);
        if (session) this.#leader.propose({ kind: 'close', session, reason: 'expired' });
      },
    });
  }

  /** Reports a read as it is served, and a write as it is committed. Gives the function that stops the reports. */
  observe(observer: (activity: Activity) => void): Undo {
    this.#observers.add(observer);
    return () => void this.#observers.delete(observer);
  }

  onIncident(witness: (incident: Incident) => void): void {
    this.#witnesses.add(witness);
  }

  /** The leader dies, and nobody is served until there is another. That keeps some of what was uncommitted. */
  elect(lengthMs: number): void {
    if (this.#isTroubled) return;
    this.#isTroubled = true;
    const kept = this.#survivorsOf(this.#leader.uncommitted);
    for (const server of this.#servers) server.stop();
    this.#clock.exactlyAfter(lengthMs, () => {
      this.#isTroubled = false;
      this.#inaugurate(this.#servers, kept);
    });
  }

  /** Cuts a server off from its peers. It serves its clients until it notices. If it led, the others may elect anew before that. */
  isolate(index: number, lengthMs: number): void {
    if (this.#isTroubled || this.#servers.length === 1) return;
    const clock = this.#clock;
    const server = this.#servers[index]!;
    const others = this.#servers.filter((other) => other !== server);
    this.#isTroubled = true;
    server.cutOffUntilMs = clock.now() + lengthMs;
    for (const { role } of server.leads ? others : [server]) {
      (role as Following).toLeader.holdFor(lengthMs);
      (role as Following).fromLeader.holdFor(lengthMs);
    }
    // When its peers give it up, and when they have a leader again.
    let [givenUpMs, settledMs] = [this.#patienceMs, 0];
    if (server.leads) {
      this.holdCommits(lengthMs);
      givenUpMs *= clock.random() ** 3;
      if (givenUpMs < lengthMs) settledMs = this.#replaceLeader(others, givenUpMs);
    }
    if (givenUpMs < lengthMs) clock.exactlyAfter(Math.min(this.#patienceMs, lengthMs), () => server.stop());
    clock.exactlyAfter(Math.max(lengthMs, settledMs + 1), () => {
      this.#isTroubled = false;
      if (!server.role) server.start(new Following(this.#surroundings, this.#leader));
    });
  }

  /** A follower applies nothing for a while, so its reads are stale and its events late. */
  lag(index: number, lengthMs: number): void {
    if (this.#clock.random() < 0.5) this.deafen(index, lengthMs);
    else this.#following(index)?.commits.holdFor(lengthMs);
  }

  /** All that the leader sends to a follower reaches it late, pings too. */
  deafen(index: number, lengthMs: number): void {
    this.#following(index)?.fromLeader.holdFor(lengthMs);
  }

  /** What a follower sends reaches the leader late, by when a session may have moved. */
  holdForwards(index: number, lengthMs: number): void {
    this.#following(index)?.toLeader.holdFor(lengthMs);
  }

  /** The quorum is slow to log, so a write may land after its client has reconnected. */
  holdCommits(lengthMs: number): void {
    this.#leader.proposals.holdFor(lengthMs);
  }

  /** A server turns away about half of its requests, unexecuted. */
  throttle(index: number, lengthMs: number): void {
    this.#servers[index]!.throttledUntilMs = this.#clock.now() + lengthMs;
  }

  /** The leader refuses the steps that `refusal` names. That must be a pure function. */
  refuse(refusal: Refusal, lengthMs: number): void {
    const surroundings = this.#surroundings;
    surroundings.refusal = refusal;
    this.#clock.exactlyAfter(lengthMs, () => {
      if (surroundings.refusal === refusal) surroundings.refusal = undefined;
    });
  }

  #following(index: number): Following | undefined {
    const { role } = this.#servers[index]!;
    return role instanceof Following ? role : undefined;
  }

  /** Gives in how long there is a new leader. It can know only what the old one has proposed by now. */
  #replaceLeader(others: readonly Server[], afterMs: number): number {
    const old = this.#leader;
    const kept = this.#survivorsOf(old.uncommitted);
    const electedMs = afterMs + (0.05 + this.#clock.random()) * 200;
    this.#clock.exactlyAfter(afterMs, () => {
      old.depose();
      for (const server of others) server.stop();
    });
    this.#clock.exactlyAfter(electedMs, () => this.#inaugurate(others, kept));
    return electedMs;
  }

  /** Those that the next leader happens to have logged. */
  #survivorsOf(proposals: readonly Txn[]): Txn[] {
    return proposals.slice(0, Math.floor(this.#clock.random() * (proposals.length + 1)));
  }

  #inaugurate(voters: readonly Server[], kept: readonly Txn[]): void {
    const surroundings = this.#surroundings;
    const winner = voters[Math.floor(this.#clock.random() * voters.length)]!;
    if (this.#epoch > 0) {
      surroundings.note('election');
      if (kept.length > 0) surroundings.note('kept proposal');
      if (kept.length < this.#leader.uncommitted.length) surroundings.note('lost proposal');
    }
    while (winner.replica.backlog > 0) winner.replica.applyNext();
    for (const txn of kept) this.#record(txn, winner);
    const commit = (txn: Txn): void => this.#commit(txn);
    const leader = new Leader(surroundings, winner.index, ++this.#epoch, this.#log, commit);
    this.#leader = leader;
    this.#log.append(leader.first());
    for (const server of voters)
      server.start(server === winner ? leading(leader) : new Following(surroundings, leader));
  }

  #commit(txn: Txn): void {
    const leader = this.#leader;
    const home = this.#servers[leader.server]!;
    this.#record(txn, home)();
    for (const server of this.#servers)
      if (server !== home && server.role?.leader === leader) server.role.apply(() => server.applyNext()());
  }

  /** Logs a transaction, and applies it on the leader's server. Gives the step that answers it there. */
  #record(txn: Txn, home: Server): () => void {
    const surroundings = this.#surroundings;
    const { deed, origin } = txn;
    if (deed.kind === 'close') {
      const { id: sessionId, endpoint } = deed.session;
      surroundings.report({ kind: 'sessionEnded', endpoint, sessionId, reason: deed.reason });
    }
    this.#log.append(txn);
    const answer = home.applyNext();
    if (deed.kind === 'update') {
      const { request, session } = deed;
      const reply = txn.reply!;
      const changes = reply.ok && (request.op !== 'multi' || request.writes.some(({ op }) => op !== 'check'));
      if (changes && origin!.isSuperseded()) surroundings.note('write after a reconnect');
      if (!reply.ok && reply.code === 'SESSION_MOVED') surroundings.note('session moved');
      surroundings.report({
        kind: 'served',
        endpoint: session.endpoint,
        sessionId: session.id,
        request,
        reply,
      });
    }
    return answer;
  }
}
