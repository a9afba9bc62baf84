/**
 * The callers of one client who want the same thing from one line, in a local FIFO behind one node at a time.
 *
 * A release passes the node to the next of them without a request. That is bounded in number and in time,
 * after which the node goes and the rest queue behind everyone else. A fair caller is a cohort of one.
 */
import type { Session } from '../../client/session.js';
import type { Wait } from '../../client/wait.js';
import { Cancellation } from '../../core/cancellation.js';
import type { Claim } from '../../format/contender-name.js';
import { afterContinuations, noop, type Undo } from '../../core/timers.js';
import type { Folder } from './folder.js';
import { Queueing } from './admission.js';
import { Grant, Ticket } from './ticket.js';

/** How many callers one node serves at most. The fencing token has room for 256. */
const MAX_GRANTS = 64;
/** How long after its admission a node may still be handed on. */
const HAND_OFF_MS = 100;
/** How long after its admission more readers may join a read node, although a writer may have queued. */
const JOIN_MS = 5;

/** A line on which the caller's object was granted something so recently is moving fast. */
const HURRY_MS = 100;

/** Kept by the caller's object, which outlives the cohorts of an often idle line. */
export interface Pace {
  grantedAtMs: number;
}

export interface CohortOptions {
  readonly claim: Claim;
  /** The id of its first node, where someone else needs to recognise that. */
  readonly nodeId?: string | undefined;
  /** Its first node stands in the line. */
  readonly onQueued?: (() => void) | undefined;
  /** It has neither waiters nor nodes. */
  readonly onIdle?: () => void;
  readonly onResized: () => void;
}

interface Waiter {
  readonly wait: Wait;
  readonly pace: Pace;
  readonly resolve: (grant: Grant) => void;
  readonly reject: (error: unknown) => void;
  stopListening: Undo;
}

/** The effort to get one more node admitted. */
interface Pursuit {
  readonly stop: Cancellation;
  done: Promise<void>;
  blocked: boolean;
}

export class Cohort {
  readonly #folder: Folder;
  readonly #options: CohortOptions;
  readonly #waiters = new Set<Waiter>();
  readonly #tickets = new Map<Ticket, Undo>();
  #pursuit: Pursuit | undefined;
  #nodeId: string | undefined;
  #hurry = false;
  #sizeZxid = 0n;

  constructor(folder: Folder, options: CohortOptions) {
    this.#folder = folder;
    this.#options = options;
    this.#nodeId = options.nodeId;
  }

  /** How many waiters have no node to show for them. */
  get unlisted(): number {
    return Math.max(0, this.#waiters.size - (this.#pursuit ? 1 : 0));
  }

  /** Waits for a grant. If the caller gives up and was the last, its node is gone before this rejects. */
  join(wait: Wait, pace: Pace): Promise<Grant> {
    return new Promise((resolve, reject) => {
      const waiter: Waiter = { wait, pace, resolve, reject, stopListening: noop };
      this.#hurry = performance.now() - pace.grantedAtMs < HURRY_MS;
      this.#waiters.add(waiter);
      waiter.stopListening = wait.onCancel((reason) => this.#leave(waiter, reason));
      if (this.#options.claim.mode === 'shared')
        for (const ticket of this.#tickets.keys()) this.#serve(ticket, JOIN_MS);
      this.#advance();
      if (this.#waiters.has(waiter) && (this.#pursuit?.blocked ?? true)) wait.attempted();
    });
  }

  stopHandOffs(): void {
    for (const ticket of this.#tickets.keys()) ticket.transferable = false;
  }

  /** Tickets that were admitted under an older size of a semaphore are not handed on. */
  noteSize(zxid: bigint): void {
    if (zxid <= this.#sizeZxid) return;
    this.#sizeZxid = zxid;
    this.stopHandOffs();
  }

  /** Makes sure that there is a pursuit exactly when one is needed. */
  #advance(): void {
    const isHeldHere = this.#options.claim.mode === 'exclusive' && this.#tickets.size > 0;
    if (this.#waiters.size > 0 && !isHeldHere) this.#pursuit ??= this.#startPursuit();
    if (this.#waiters.size === 0 && this.#tickets.size === 0 && !this.#pursuit) this.#options.onIdle?.();
  }

  #startPursuit(): Pursuit {
    const pursuit: Pursuit = { stop: new Cancellation(), done: Promise.resolve(), blocked: false };
    pursuit.done = this.#folder.runtime
      .acrossSessions((session) => this.#pursue(pursuit, session), pursuit.stop)
      .catch((error: unknown) => {
        if (this.#pursuit !== pursuit) return;
        this.#pursuit = undefined;
        for (const waiter of this.#waiters) this.#remove(waiter).reject(error);
        this.#advance();
      });
    return pursuit;
  }

  async #pursue(pursuit: Pursuit, session: Session): Promise<void> {
    const { claim, onQueued, onResized: resized } = this.#options;
    const { stop } = pursuit;
    const blocked = (): void => {
      if (pursuit.blocked || stop.cancelled) return;
      pursuit.blocked = true;
      onQueued?.();
      for (const { wait } of this.#waiters) wait.attempted();
    };
    while (!stop.cancelled) {
      const node = this.#folder.node(session, this.#nodeId);
      this.#nodeId = undefined;
      let ticket: Ticket | undefined;
      try {
        const place = await new Queueing(this.#folder, node, {
          claim,
          hurry: this.#hurry,
          stop,
          blocked,
          resized,
        }).run();
        if (place === undefined || !session.lease.isValid() || stop.cancelled) continue;
        ticket = new Ticket(this.#folder, node, claim, place);
        return this.#admit(ticket);
      } finally {
        if (!ticket) await node.discard();
      }
    }
  }

  #admit(ticket: Ticket): void {
    this.#pursuit = undefined;
    // The node goes with its session, so the others must not wait for its holder to let go.
    const stopListening = ticket.node.session.ended.onCancel(() => this.#forget(ticket));
    this.#tickets.set(ticket, stopListening);
    this.#grantWhile(ticket);
    if (ticket.users === 0) return void this.#retire(ticket).catch(noop);
    this.#advance();
    if (!this.#pursuit) for (const { wait } of this.#waiters) wait.attempted();
  }

  #serve(ticket: Ticket, maxAgeMs: number): void {
    if (
      this.#waiters.size === 0 ||
      !ticket.transferable ||
      performance.now() - ticket.admittedAtMs > maxAgeMs
    )
      return;
    if (!ticket.isValid() || ticket.node.session.link.cancelled) return;
    this.#grantWhile(ticket);
    // A caller that was just served is likely to be back in a moment, and to want the node under way.
    if (this.#waiters.size === 0 && this.#pursuit)
      void afterContinuations().then(() => this.#abandonIfUnwanted());
  }

  #grantWhile(ticket: Ticket): void {
    for (const waiter of this.#waiters) {
      if (ticket.grants >= MAX_GRANTS || (ticket.users > 0 && ticket.claim.mode !== 'shared')) return;
      waiter.pace.grantedAtMs = performance.now();
      this.#remove(waiter).resolve(new Grant(ticket, this.#released));
    }
  }

  readonly #released = async (ticket: Ticket): Promise<void> => {
    if (ticket.users > 0) return;
    if (ticket.claim.mode !== 'shared') this.#serve(ticket, HAND_OFF_MS);
    else if (ticket.grants > 1 && ticket.grants < MAX_GRANTS) {
      // Readers that were admitted together tend to leave together, and to come straight back.
      const { grants } = ticket;
      await afterContinuations();
      if (ticket.grants > grants) return;
    }
    if (ticket.users === 0) await this.#retire(ticket);
  };

  #retire(ticket: Ticket): Promise<void> {
    const released = ticket.release();
    this.#forget(ticket);
    return released;
  }

  #forget(ticket: Ticket): void {
    this.#tickets.get(ticket)?.();
    if (this.#tickets.delete(ticket)) this.#advance();
  }

  #leave(waiter: Waiter, reason: unknown): void {
    this.#remove(waiter);
    const cleanUp = this.#abandonIfUnwanted();
    if (cleanUp) void this.#folder.runtime.whileReachable(cleanUp).then(() => waiter.reject(reason));
    else waiter.reject(reason);
  }

  #abandonIfUnwanted(): Promise<void> | undefined {
    const pursuit = this.#waiters.size === 0 ? this.#pursuit : undefined;
    if (!pursuit) return undefined;
    this.#pursuit = undefined;
    pursuit.stop.cancel();
    this.#advance();
    return pursuit.done;
  }

  #remove(waiter: Waiter): Waiter {
    this.#waiters.delete(waiter);
    waiter.stopListening();
    return waiter;
  }
}
