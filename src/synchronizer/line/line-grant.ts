import { GRACE_MS } from '../../client/drain.js';
import type { Wait } from '../../client/wait.js';
import { Cancellation } from '../../core/cancellation.js';
import { diagnostics, type HoldMessage } from '../../core/diagnostics.js';
import type { HoldLostError } from '../../core/errors.js';
import { noop, type Undo } from '../../core/undo.js';
import type { Claim } from '../../format/contender-name.js';
import { tokenOf } from '../../format/line.js';
import type { Scope } from '../hold/context.js';
import type { Revocable } from '../hold/grant.js';
import { Task } from '../hold/task.js';
import type { Entry } from './entry.js';
import { Tenure, type LongWait, type Tenant } from './tenure.js';

/** One caller's use of an admitted entry. */
export class LineGrant implements Revocable, Tenant {
  readonly entry: Entry;
  readonly token: bigint | undefined;
  readonly lost = new Cancellation();
  readonly revoked = new Cancellation();
  readonly sinceMs: number;
  readonly label: string | undefined;
  readonly task: Task | undefined;
  waits: Set<LongWait> | undefined;
  holds = 1;
  /** A grant that only orders its callers has none. It is not published, and no drain waits for it. */
  readonly #tenure: Tenure | undefined;
  readonly #id: number;
  readonly #onRelease: (entry: Entry) => Promise<void>;
  readonly #stopListening: Undo;
  #stopTimer: Undo = noop;
  #holdsUpDrain = false;
  #givenBack: Promise<void> | undefined;

  /** `earlier` is how often the entry has been granted before. */
  constructor(
    entry: Entry,
    tenure: Tenure | undefined,
    { call }: Wait,
    earlier: number,
    onRelease: (entry: Entry) => Promise<void>,
  ) {
    this.entry = entry;
    this.token = entry.claim.mode === 'exclusive' ? tokenOf(entry.stat.czxid, earlier) : undefined;
    this.sinceMs = entry.session.platform.now();
    this.task = Task.of(call.context as Scope | undefined);
    this.label = call.limits.label ?? this.task?.name;
    this.#tenure = tenure;
    this.#id = call.id;
    this.#onRelease = onRelease;
    if (tenure) {
      tenure.tenants.push(this);
      this.#holdUpDrain(true);
      if (diagnostics.grant.isHeard())
        diagnostics.grant({ ...this.#message(), waitedMs: this.sinceMs - call.sinceMs }, entry.session);
    }
    this.#stopListening = entry.lost.onCancel((error) => {
      this.#lose(error);
      this.#holdUpDrain(false);
    });
  }

  /** The one grant of an entry that did not come through a local queue. */
  static sole(entry: Entry, wait: Wait): LineGrant {
    const tenure = new Tenure(entry);
    return new LineGrant(entry, tenure, wait, 0, () => (tenure.end(), entry.release()));
  }

  isValid(): boolean {
    return this.entry.isValid() && !this.lost.cancelled;
  }

  nodes(): Entry[] {
    return [this.entry];
  }

  async release(): Promise<void> {
    const { entry } = this;
    const { lease } = entry.session;
    const doubtfulTerm = this.isValid() || this.lost.cancelled ? undefined : lease.term;
    try {
      await this.#giveBack();
    } finally {
      this.#holdUpDrain(false);
    }
    if (doubtfulTerm && !this.lost.cancelled) {
      await lease.beyondDoubt();
      if (doubtfulTerm.cancelled) entry.lose('the machine was suspended');
      entry.lost.throwIfCancelled();
    }
    this.lost.throwIfCancelled();
  }

  /** Safety: the holder is told, and the hold is invalid, before anything passes on. */
  revoke(error: HoldLostError): void {
    if (this.#givenBack || this.revoked.cancelled) return;
    this.#stopTimer = this.entry.session.platform.after(
      GRACE_MS,
      () => void this.release().catch(noop),
      true,
    );
    this.#lose(error);
    this.revoked.cancel(error);
  }

  /** Lessens what the entry claims. */
  async reduce(claim: Claim): Promise<void> {
    await this.entry.reduce(claim);
    this.#tenure?.refresh();
  }

  /** Notes a re-entry, or the end of a hold. */
  setHolds(holds: number): void {
    this.holds = holds;
    if (this.entry.claim.mode === 'shared') this.#tenure?.recount();
  }

  /** Publishes that a caller inside this hold waits for a lock. */
  noteWait(wait: LongWait): Undo {
    (this.waits ??= new Set()).add(wait);
    this.#tenure?.refresh();
    return () => {
      this.waits!.delete(wait);
      this.#tenure?.refresh();
    };
  }

  /** Once only, though the holder of a revoked grant may release it afterwards. */
  #giveBack(): Promise<void> {
    if (this.#givenBack) return this.#givenBack;
    const tenure = this.#tenure;
    this.#stopListening();
    this.#stopTimer();
    if (tenure) {
      tenure.tenants.splice(tenure.tenants.indexOf(this), 1);
      if (diagnostics.release.isHeard())
        diagnostics.release({ ...this.#message(), heldMs: this.#heldMs() }, this.entry.session);
    }
    this.#givenBack = this.#onRelease(this.entry);
    tenure?.refresh();
    return this.#givenBack;
  }

  #lose(error: unknown): void {
    if (this.lost.cancelled) return;
    this.lost.cancel(error);
    if (this.#tenure)
      diagnostics.lost({ ...this.#message(), heldMs: this.#heldMs(), error }, this.entry.session);
  }

  #holdUpDrain(does: boolean): void {
    if (does === this.#holdsUpDrain) return;
    this.#holdsUpDrain = does;
    const { drain } = this.entry.folder.site.runtime;
    if (does) drain.enter();
    else drain.leave();
  }

  #heldMs(): number {
    return this.entry.session.platform.now() - this.sinceMs;
  }

  #message(): HoldMessage {
    const { folder, claim } = this.entry;
    return {
      client: folder.site.runtime.settings.name,
      path: folder.site.path,
      mode: claim.mode,
      holdId: this.#id,
      label: this.label,
      fencingToken: this.token,
    };
  }
}
