import { Cancellation } from '../../core/cancellation.js';
import { diagnostics } from '../../core/diagnostics.js';
import type { Undo } from '../../core/undo.js';
import { tokenOf } from '../../format/line.js';
import type { Grant } from '../hold/grant.js';
import type { Entry } from './entry.js';

/** One caller's use of an admitted entry. */
export class LineGrant implements Grant {
  readonly entry: Entry;
  readonly token: bigint | undefined;
  readonly lost = new Cancellation();
  readonly #isPublic: boolean;
  readonly #onRelease: (entry: Entry) => Promise<void>;
  readonly #stopListening: Undo;

  /** `earlier` is how often the entry has been granted before. */
  constructor(
    entry: Entry,
    earlier: number = 0,
    onRelease: (entry: Entry) => Promise<void> = () => entry.release(),
    isPublic: boolean = true,
  ) {
    this.entry = entry;
    this.token = entry.claim.mode === 'exclusive' ? tokenOf(entry.stat.czxid, earlier) : undefined;
    this.#isPublic = isPublic;
    this.#onRelease = onRelease;
    this.#publish('grant');
    this.#stopListening = entry.lost.onCancel((error) => {
      this.lost.cancel(error);
      this.#publish('lost', { error });
    });
  }

  isValid(): boolean {
    return this.entry.isValid() && !this.lost.cancelled;
  }

  async release(): Promise<void> {
    const { entry } = this;
    const { lease } = entry.session;
    const doubtfulTerm = this.isValid() || this.lost.cancelled ? undefined : lease.term;
    this.#stopListening();
    this.#publish('release');
    await this.#onRelease(entry);
    if (doubtfulTerm && !this.lost.cancelled) {
      await lease.beyondDoubt();
      if (doubtfulTerm.cancelled) entry.lose('the machine was suspended');
      entry.lost.throwIfCancelled();
    }
    this.lost.throwIfCancelled();
  }

  #publish(event: 'grant' | 'release' | 'lost', more?: { error: unknown }): void {
    if (!this.#isPublic) return;
    const { folder, claim } = this.entry;
    const { runtime, path } = folder.site;
    diagnostics[event]({
      client: runtime.settings.name,
      path,
      mode: claim.mode,
      fencingToken: this.token,
      ...more,
    });
  }
}
