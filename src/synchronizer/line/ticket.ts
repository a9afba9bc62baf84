import { SessionEnded } from '../../client/replies.js';
import { Cancellation } from '../../core/cancellation.js';
import { permitsClaim, READ, type Claim } from '../../format/contender-name.js';
import { HoldLostError } from '../../core/errors.js';
import { noop, type Undo } from '../../core/timers.js';
import type { Folder } from './folder.js';
import type { OwnNode } from './entry.js';

const DELETED = 'its node was deleted by someone else';

/** A node of ours that has been admitted. It is valid for the term of the lease in which that happened. */
export class Ticket {
  readonly folder: Folder;
  readonly node: OwnNode;
  claim: Claim;
  /** Cancelled with a `HoldLostError`. */
  readonly lost = new Cancellation();
  readonly admittedAtMs = performance.now();
  /** How many local callers it has been granted to, and how many of them have it now. */
  grants = 0;
  users = 0;
  /** Whether it may still be granted to another local caller. */
  transferable = true;

  readonly #place: bigint;
  readonly #stopListening: Undo;

  constructor(
    folder: Folder,
    node: OwnNode,
    claim: Claim,
    place: bigint,
    term: Cancellation = node.session.lease.term,
  ) {
    this.folder = folder;
    this.node = node;
    this.claim = claim;
    this.#place = place;
    this.#stopListening = term.onCancel((why) => this.#lose(why as string));
  }

  isValid(): boolean {
    return this.node.session.lease.isValid() && !this.lost.cancelled;
  }

  /** Gives the node up. Resolves when the server has confirmed it, or the link is known to be down. */
  release(): Promise<void> {
    this.#stopListening();
    return this.#confirm(this.node.remove());
  }

  /** Keeps the place, with fewer permits. Resolves as `release` does. */
  keepOnly(permits: number): Promise<void> {
    this.transferable = false;
    this.claim = permitsClaim(permits);
    return this.#confirm(this.node.replace(this.claim, this.#heirData()));
  }

  /** Adds a read node at this write node's place, so that no queued writer can come between them. */
  async downgrade(): Promise<Ticket> {
    // The next local writer would hold beside our reader.
    this.transferable = false;
    const { session } = this.node;
    const { term } = session.lease;
    const reader = this.folder.node(session);
    try {
      if (!(await reader.createBeside(this.node, READ, this.#heirData()))) this.#lose(DELETED);
      this.isValid();
      this.lost.throwIfCancelled();
      return new Ticket(this.folder, reader, READ, this.#place, term);
    } catch (error) {
      void reader.discard();
      if (!(error instanceof SessionEnded)) throw error;
      this.#lose('the session ended');
      throw this.lost.reason;
    }
  }

  #confirm(change: Promise<boolean>): Promise<void> {
    return this.node.session.link.bound(
      change.then((wasThere) => {
        if (wasThere) return;
        this.#lose(DELETED);
        throw this.lost.reason;
      }),
    );
  }

  #heirData(): Buffer {
    return this.folder.data({ place: String(this.#place) });
  }

  #lose(why: string): void {
    if (this.lost.cancelled) return;
    this.lost.cancel(new HoldLostError(`the hold was lost: ${why}`, { path: this.folder.site.path }));
  }
}

/** One caller's use of a ticket. */
export class Grant {
  readonly ticket: Ticket;
  /** Later nodes have higher czxids, and the low byte counts the grants of this one. */
  readonly token: bigint;
  /** Ends this use, and gives the ticket to the next caller or up. To be called once. */
  readonly release: () => Promise<void>;

  constructor(ticket: Ticket, onRelease: (ticket: Ticket) => Promise<void> = (own) => own.release()) {
    this.ticket = ticket;
    this.token = (ticket.node.czxid << 8n) | BigInt(ticket.grants++);
    ticket.users++;
    this.release = () => {
      ticket.users--;
      return onRelease(ticket);
    };
  }

  /** Releases a grant that guarded nothing, so that nobody need hear if it had been lost. */
  discard(): Promise<void> {
    return this.release().catch(noop);
  }
}
