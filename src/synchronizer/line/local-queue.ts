/**
 * The callers of one client who want the same thing from one line, in a FIFO behind one entry at a time.
 *
 * A release passes the entry to the next of them without a request. That is bounded in number and in time,
 * after which the entry goes and the rest queue behind everyone else. A fair caller has a queue to itself.
 *
 * A grant and a caller's leaving are settled in one synchronous step, so no late grant needs undoing.
 */
import type { Session } from '../../client/session.js';
import type { Wait } from '../../client/wait.js';
import { Cancellation } from '../../core/cancellation.js';
import { detached } from '../../core/context.js';
import { diagnostics } from '../../core/diagnostics.js';
import { afterContinuations } from '../../core/platform.js';
import type { Reader } from '../../core/reader.js';
import { noop, type Undo } from '../../core/undo.js';
import { withNotes, type Claim } from '../../format/contender-name.js';
import { Admission, type Neighbours } from './admission.js';
import { Entry, type Folder } from './entry.js';
import { LineGrant } from './line-grant.js';
import type { Policy, View } from './policy.js';
import { Tenure } from './tenure.js';

/** How many callers one entry serves at most. The fencing token has room for 256. */
const MAX_GRANTS = 64;
/** How long after its admission an entry may still be handed on. */
const HAND_OFF_MS = 100;
/** How long after its admission more callers may join a shared entry, although an exclusive one may have queued. */
const JOIN_MS = 5;
const MAX_PURSUITS = 64;
/** A line on which the caller's object was granted something so recently is moving fast. */
const HURRY_MS = 100;
const DONE = Promise.resolve();

/** What a local queue needs of the line. Each caller brings its own, since that outlives the queues. */
export interface Host<S> extends Folder {
  readonly policy: Policy<S>;
  grantedAtMs: number;
  view(reader: Reader): Promise<View<S>>;
}

export interface QueueOptions {
  readonly isTry?: boolean;
  /** It is a reader's try, and joins those who are reading whoever waits. */
  readonly barges?: boolean;
  /** What all its callers gave as their `label`. */
  readonly label?: string | undefined;
  /** The id of its first entry, where someone else needs to recognise that. */
  readonly entryId?: string;
  /** Its first entry stands in the line, and must wait. */
  readonly onQueued?: () => void;
}

interface Caller<S> {
  readonly wait: Wait;
  readonly host: Host<S>;
  readonly resolve: (grant: LineGrant) => void;
  readonly reject: (error: unknown) => void;
  stopListening: Undo;
}

/** An effort to get one more entry admitted. */
interface Pursuit {
  readonly stop: Cancellation;
  done: Promise<void> | undefined;
  isBlocked: boolean;
  /** Its latest. */
  entry: Entry | undefined;
}

/** How an admitted entry is used. */
interface Use {
  readonly sinceMs: number;
  /** How many callers it has been granted to. */
  grants: number;
  /** How many of them have it now. */
  users: number;
  /** The last of them. */
  latest: Wait | undefined;
  readonly tenure: Tenure | undefined;
  readonly undo: Undo;
}

export class LocalQueue<S> {
  readonly claim: Claim;
  /** That of the caller who was first when the last pursuit began. An earlier one's may have been destroyed since. */
  #host: Host<S>;
  readonly #neighbours: Neighbours;
  readonly #options: QueueOptions;
  readonly #onIdle: () => void;
  readonly #callers = new Set<Caller<S>>();
  /** Those who have yet to learn that they must wait. */
  readonly #unparked = new Set<Wait>();
  /** The admitted entries, oldest first. */
  readonly #held = new Map<Entry, Use>();
  /** Oldest first, as are the callers whom they will serve. */
  readonly #pursuits: Pursuit[] = [];
  /**
   * How many there may be. Where callers hold side by side with an entry each, it grows for as long as entries
   * are admitted at once, or a crowd would be let in at one caller a round trip.
   */
  #width = 1;
  #entryId: string | undefined;
  #hurry = false;

  /** `onIdle` says that it has neither callers nor entries. */
  constructor(
    host: Host<S>,
    neighbours: Neighbours,
    claim: Claim,
    options: QueueOptions,
    onIdle: () => void,
  ) {
    this.#host = host;
    this.#neighbours = neighbours;
    this.claim = claim;
    this.#options = options;
    this.#onIdle = onIdle;
    this.#entryId = options.entryId;
  }

  /** How many callers have no node to show for them. */
  get unlisted(): number {
    return Math.max(0, this.#callers.size - this.#pursuits.length);
  }

  /**
   * The callers who have their place: one of the nodes that are `waiting`, or a turn behind another caller. Nodes go
   * by id, since an entry whose reply was lost has yet to learn its name.
   */
  queued(waiting: ReadonlySet<string>, mode?: Claim['mode']): Wait[] {
    if (this.#options.isTry || (mode && mode !== this.claim.mode)) return [];
    const waitsInView = (entry: Entry | undefined): boolean => entry !== undefined && waiting.has(entry.id);
    const heads = this.#host.policy.onlyOrders ? [...this.#held].filter(([entry]) => waitsInView(entry)) : [];
    const placed = [...this.#callers].filter(({ wait }, i) =>
      i < this.#pursuits.length ? waitsInView(this.#pursuits[i]!.entry) : !this.#unparked.has(wait),
    );
    return [...heads.map(([, { latest }]) => latest!), ...placed.map(({ wait }) => wait)];
  }

  /** Waits for a grant. If the caller leaves and was the last, its node is gone before this rejects. */
  join(wait: Wait, host: Host<S>): Promise<LineGrant> {
    return new Promise((resolve, reject) => {
      const caller: Caller<S> = { wait, host, resolve, reject, stopListening: noop };
      this.#hurry = this.#now() - host.grantedAtMs < HURRY_MS;
      this.#callers.add(caller);
      caller.stopListening = wait.onLeave((reason) => this.#leave(caller, reason));
      if (this.claim.mode === 'shared') for (const entry of this.#held.keys()) this.#handOn(entry, JOIN_MS);
      this.#advance();
      if (!this.#callers.has(caller)) return;
      this.#recount();
      if (this.#isBlocked()) this.#park(wait);
      else this.#unparked.add(wait);
    });
  }

  stopHandOffs(): void {
    for (const entry of this.#held.keys()) entry.transferable = false;
  }

  /** Makes sure that there are pursuits exactly when they are needed. */
  #advance(): void {
    const isHeldHere = this.claim.mode === 'exclusive' && this.#held.size > 0;
    // Counted each time: a pursuit may begin by noticing that the lease has lapsed, at which callers leave.
    while (!isHeldHere && this.#pursuits.length < Math.min(this.#callers.size, this.#width))
      detached(() => this.#startPursuit());
    if (this.#callers.size === 0 && this.#held.size === 0 && this.#pursuits.length === 0) this.#onIdle();
  }

  #isBlocked(): boolean {
    return this.#pursuits.length === 0 || this.#pursuits.some(({ isBlocked }) => isBlocked);
  }

  #startPursuit(): void {
    const [first] = this.#callers;
    this.#host = first!.host;
    const pursuit: Pursuit = {
      stop: new Cancellation(),
      isBlocked: false,
      done: undefined,
      entry: undefined,
    };
    this.#pursuits.push(pursuit);
    const end = (): boolean => {
      const index = this.#pursuits.indexOf(pursuit);
      if (index >= 0) this.#pursuits.splice(index, 1);
      return index >= 0;
    };
    const onAdmitted = (entry: Entry, place: bigint): void => {
      end();
      if (!pursuit.isBlocked && this.claim.mode === 'permits')
        this.#width = Math.min(this.#width + 1, MAX_PURSUITS);
      this.#admit(entry, place);
    };
    const onBlocked = (): void => {
      if (pursuit.isBlocked || pursuit.stop.cancelled) return;
      pursuit.isBlocked = true;
      this.#width = 1;
      this.#options.onQueued?.();
      this.#parkAll();
    };
    pursuit.done = this.#host.site.runtime
      .acrossSessions((session) => this.#pursue(session, pursuit, onBlocked, onAdmitted), pursuit.stop)
      .catch((error: unknown) => {
        if (!end()) return;
        for (const caller of this.#callers) this.#remove(caller).reject(error);
        void this.#abandonIfUnwanted();
        this.#advance();
      });
  }

  async #pursue(
    session: Session,
    pursuit: Pursuit,
    onBlocked: () => void,
    onAdmitted: (entry: Entry, place: bigint) => void,
  ): Promise<void> {
    const host = this.#host;
    const { stop } = pursuit;
    const { label, barges } = this.#options;
    while (!stop.cancelled) {
      const id =
        this.#entryId ??
        withNotes(session.platform.uuid(), { ...host.policy.notes, isTry: this.#options.isTry });
      const entry = (pursuit.entry = new Entry(host, session, this.claim, id));
      this.#entryId = undefined;
      let place: bigint | undefined;
      try {
        const admission = new Admission(host, this.#neighbours, entry, this.#hurry, barges);
        place = await admission.run(stop, onBlocked, { label });
      } catch (error) {
        await entry.discard();
        throw error;
      }
      if (place !== undefined && session.lease.isValid() && !stop.cancelled) return onAdmitted(entry, place);
      await entry.discard();
    }
  }

  #admit(entry: Entry, place: bigint): void {
    // Once the node has gone, with its session or from outside, the others must not wait for its holder to let go.
    const forget = (): void => this.#forget(entry);
    const { onlyOrders } = this.#host.policy;
    entry.admit(place, onlyOrders ? undefined : forget);
    const tenure: Tenure | undefined = onlyOrders
      ? undefined
      : new Tenure(entry, () => (tenure === this.#oldest() ? this.unlisted : 0));
    const undo = entry.session.ended.onCancel(forget);
    const use = { sinceMs: this.#now(), grants: 0, users: 0, latest: undefined, tenure, undo };
    this.#held.set(entry, use);
    this.#grantWhileRoom(entry);
    if (use.grants === 0) return void this.#retire(entry).catch(noop);
    this.#advance();
    if (this.#isBlocked()) this.#parkAll();
    void this.#abandonIfUnwanted();
    this.#recount();
  }

  #handOn(entry: Entry, maxAgeMs: number): void {
    if (
      this.#callers.size === 0 ||
      !entry.transferable ||
      entry.guardedWrites > 0 ||
      this.#now() - this.#held.get(entry)!.sinceMs > maxAgeMs
    )
      return;
    if (!entry.isValid() || entry.session.link.cancelled) return;
    this.#grantWhileRoom(entry);
    // A caller that was just served is likely to be back in a moment, and to want the entry under way.
    if (this.#pursuits.length > this.#callers.size)
      void afterContinuations().then(() => this.#abandonIfUnwanted());
  }

  #grantWhileRoom(entry: Entry): void {
    const use = this.#held.get(entry)!;
    for (const caller of this.#callers) {
      if (use.grants >= MAX_GRANTS || (use.users > 0 && entry.claim.mode !== 'shared')) return;
      use.users++;
      use.latest = caller.wait;
      const grant = new LineGrant(entry, use.tenure, this.#remove(caller).wait, use.grants++, this.#released);
      caller.host.grantedAtMs = grant.sinceMs;
      caller.resolve(grant);
    }
  }

  readonly #released = (entry: Entry): Promise<void> => {
    const use = this.#held.get(entry);
    if (!use) return entry.discard();
    if (--use.users > 0) return DONE;
    const { grants } = use;
    const retire = (): Promise<void> => (use.grants > grants ? DONE : this.#retire(entry));
    if (entry.claim.mode !== 'shared') this.#handOn(entry, HAND_OFF_MS);
    // Callers who were admitted together tend to leave together, and to come straight back.
    else if (grants > 1 && grants < MAX_GRANTS) return afterContinuations().then(retire);
    return retire();
  };

  #retire(entry: Entry): Promise<void> {
    const released = entry.release();
    this.#forget(entry);
    return released;
  }

  #forget(entry: Entry): void {
    const use = this.#held.get(entry);
    if (!use) return;
    use.undo();
    use.tenure?.end();
    this.#held.delete(entry);
    this.#advance();
    this.#recount();
  }

  /** The tenure that publishes how many callers have no node, so that they are counted once. */
  #oldest(): Tenure | undefined {
    for (const { tenure } of this.#held.values()) return tenure;
    return undefined;
  }

  #recount(): void {
    this.#oldest()?.recount();
  }

  #park(wait: Wait): void {
    const { limits, id: holdId } = wait.call;
    const { site, policy } = this.#host;
    if (diagnostics.wait.isHeard() && !policy.onlyOrders && limits.timeoutMs !== 'once') {
      const { mode } = this.claim;
      const { runtime, path } = site;
      diagnostics.wait({ client: runtime.settings.name, path, mode, holdId, label: limits.label }, runtime);
    }
    wait.park(noop);
  }

  #parkAll(): void {
    for (const wait of this.#unparked) this.#park(wait);
    this.#unparked.clear();
  }

  #leave(caller: Caller<S>, reason: unknown): void {
    this.#remove(caller);
    const cleanUp = this.#abandonIfUnwanted();
    this.#recount();
    if (cleanUp) void this.#host.site.runtime.whileReachable(cleanUp).then(() => caller.reject(reason));
    else caller.reject(reason);
  }

  #abandonIfUnwanted(): Promise<void> | undefined {
    const surplus = this.#pursuits.splice(this.#callers.size);
    if (surplus.length === 0) return undefined;
    for (const { stop } of surplus) stop.cancel();
    this.#advance();
    return Promise.all(surplus.map(({ done }) => done!)).then(noop);
  }

  #remove(caller: Caller<S>): Caller<S> {
    this.#callers.delete(caller);
    this.#unparked.delete(caller.wait);
    caller.stopListening();
    return caller;
  }

  #now(): number {
    return this.#host.site.runtime.platform.now();
  }
}
