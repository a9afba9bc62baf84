import { Cancellation } from '../../core/cancellation.js';
import { diagnostics } from '../../core/diagnostics.js';
import { noop, type Undo } from '../../core/timers.js';
import type { Grant, Ticket } from '../../synchronizer/line/ticket.js';

/** What one owner has of one line. It spans re-entries, and the grants before and after a condition wait. */
export class Possession {
  /** Cancelled with a `HoldLostError`. A lost possession never comes back. */
  readonly lost = new Cancellation();
  ticket!: Ticket;
  token!: bigint;
  #grant: Grant | undefined;
  #stopListening: Undo = noop;

  constructor(grant: Grant) {
    this.resume(grant);
  }

  /** Whether it has been given up for a condition wait. */
  get isSuspended(): boolean {
    return !this.#grant && !this.lost.cancelled;
  }

  resume(grant: Grant): void {
    this.#grant = grant;
    this.ticket = grant.ticket;
    this.token = grant.token;
    diagnostics.grant(this.#describe());
    this.#stopListening = grant.ticket.lost.onCancel((error) => this.lose(error));
  }

  isValid(): boolean {
    return this.#grant !== undefined && this.ticket.isValid() && !this.lost.cancelled;
  }

  throwIfLost(): void {
    this.isValid();
    this.lost.throwIfCancelled();
  }

  lose(error: unknown): void {
    if (this.lost.cancelled) return;
    this.lost.cancel(error);
    diagnostics.lost({ ...this.#describe(), error });
  }

  /** Gives the grant back, and then rejects if it had been lost. */
  async surrender(): Promise<void> {
    this.isValid();
    const grant = this.#grant;
    this.#grant = undefined;
    this.#stopListening();
    if (grant) diagnostics.release(this.#describe());
    await grant?.release();
    this.lost.throwIfCancelled();
  }

  #describe(): Parameters<typeof diagnostics.grant>[0] {
    const { folder, claim } = this.ticket;
    return {
      client: folder.runtime.settings.name,
      path: folder.site.path,
      mode: claim.mode,
      fencingToken: claim.mode === 'exclusive' ? this.token : undefined,
    };
  }
}
