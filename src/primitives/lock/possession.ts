import { Cancellation } from '../../core/cancellation.js';
import { noop, type Undo } from '../../core/undo.js';
import type { Grant } from '../../synchronizer/hold/grant.js';
import type { Entry } from '../../synchronizer/line/entry.js';
import type { LineGrant } from '../../synchronizer/line/line-grant.js';

/** What one owner has of one line. It spans re-entries, and the grants before and after a condition wait. */
export class Possession implements Grant {
  readonly lost = new Cancellation();
  entry!: Entry;
  token: bigint | undefined;
  #grant: LineGrant | undefined;
  #stopListening: Undo = noop;

  constructor(grant: LineGrant) {
    this.resume(grant);
  }

  /** Whether it has been given up for a condition wait. */
  get isSuspended(): boolean {
    return !this.#grant && !this.lost.cancelled;
  }

  resume(grant: LineGrant): void {
    this.#grant = grant;
    this.entry = grant.entry;
    this.token = grant.token;
    this.#stopListening = grant.lost.onCancel((error) => this.lost.cancel(error));
  }

  isValid(): boolean {
    return this.#grant !== undefined && this.#grant.isValid() && !this.lost.cancelled;
  }

  throwIfLost(): void {
    this.isValid();
    this.lost.throwIfCancelled();
  }

  async release(): Promise<void> {
    this.isValid();
    const grant = this.#grant;
    this.#grant = undefined;
    this.#stopListening();
    await grant?.release();
    this.lost.throwIfCancelled();
  }
}
