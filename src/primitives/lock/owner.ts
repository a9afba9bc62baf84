/** What one logical thread has of one lock. An owner begins with a grant, and ends with its last hold. */
import type { Wait } from '../../client/wait.js';
import { Cancellation } from '../../core/cancellation.js';
import { IllegalMonitorStateError, type HoldLostError } from '../../core/errors.js';
import type { Hold } from '../../core/hold.js';
import type { WaitOptions } from '../../core/limits.js';
import { noop, type Undo } from '../../core/undo.js';
import { READ } from '../../format/contender-name.js';
import type { Scope } from '../../synchronizer/hold/context.js';
import { discard, throwIfLost, type Revocable } from '../../synchronizer/hold/grant.js';
import { GrantHold } from '../../synchronizer/hold/hold.js';
import type { ObjectHolds } from '../../synchronizer/hold/object-holds.js';
import type { Fork } from '../../synchronizer/hold/trace.js';
import type { Entry } from '../../synchronizer/line/entry.js';
import { LineGrant } from '../../synchronizer/line/line-grant.js';
import type { ReentrantHold } from './reentrant-hold.js';

export type Side = 'exclusive' | 'shared';

/** Where a hold was taken, which says who is inside it. */
export type Origin =
  /** By `withLock` or `hold.run`, for the length of a scope. */
  | { readonly is: 'withLock' | 'run'; readonly scope: Scope }
  /** By a `lock()` that a scope awaited, in one of its branches. */
  | { readonly is: 'lock'; readonly scope: Scope; readonly forks: readonly Fork[] }
  /** By a `lock()` that no scope awaited. */
  | { readonly is: 'anonymous' };

export const ANONYMOUS: Origin = { is: 'anonymous' };

/** The lock object through which a hold was taken. */
export interface Home {
  readonly anonymous: ObjectHolds<LockHold>;
  run<T>(hold: LockHold, fn: (hold: Hold) => T | PromiseLike<T>, options?: WaitOptions): Promise<T>;
}

export const ENDED_IN_WAIT = 'the hold ended during a wait on its condition';

let lastSerial = 0;

/** Holds are numbered as they are taken. */
export function latestSerial(): number {
  return lastSerial;
}

/** One count of a lock. Its fields are private so that a user who logs it sees none. */
export class LockHold extends GrantHold implements ReentrantHold {
  readonly #owner: Owner;
  readonly #grant: Revocable;
  readonly #home: Home;
  readonly #serial = ++lastSerial;
  #origin: Origin;

  constructor(owner: Owner, grant: Revocable, home: Home, origin: Origin) {
    super(grant, LockHold.#end);
    this.#owner = owner;
    this.#grant = grant;
    this.#home = home;
    this.#origin = origin;
    if (origin.is === 'anonymous') home.anonymous.add(this);
  }

  static #end(this: void, released: GrantHold): Promise<void> {
    const hold = released as LockHold;
    hold.#home.anonymous.delete(hold);
    return hold.#owner.remove(hold);
  }

  get owner(): Owner {
    return this.#owner;
  }

  get grant(): Revocable {
    return this.#grant;
  }

  get home(): Home {
    return this.#home;
  }

  get serial(): number {
    return this.#serial;
  }

  get origin(): Origin {
    return this.#origin;
  }

  get side(): Side {
    return this.#grant === this.#owner ? 'exclusive' : 'shared';
  }

  /** Whether it is a scope's own, which `unlock()` cannot end. */
  get isScoped(): boolean {
    return this.#origin.is === 'withLock' || this.#origin.is === 'run';
  }

  get weight(): number {
    return this.side === 'shared' ? 1 : 0;
  }

  /** For a hold that has outlived the scope in which `lock()` took it. */
  fallTo(origin: Origin): void {
    this.#origin = origin;
    if (origin.is === 'anonymous') this.#home.anonymous.add(this);
  }

  run<T>(fn: (hold: this) => T | PromiseLike<T>, options?: WaitOptions): Promise<T> {
    return this.#home.run(this, fn as (hold: Hold) => T | PromiseLike<T>, options);
  }
}

class WriteHold extends LockHold {
  get fencingToken(): bigint {
    return this.grant.token!;
  }
}

/** The exclusive side. An owner has it from the start or never, since a reader cannot upgrade. */
type State =
  | { readonly is: 'writing' | 'downgrading'; readonly grant: LineGrant }
  /** It is joining a condition's line, and is about to give the lock up. */
  | { readonly is: 'suspending'; readonly grant: LineGrant; readonly wait: Wait }
  | { readonly is: 'suspended'; readonly wait: Wait }
  | { readonly is: 'not writing' };

const NOT_WRITING: State = { is: 'not writing' };

/** It is itself the grant of its exclusive holds, which spans the line's grants before and after a condition wait. */
export class Owner implements Revocable {
  readonly lost = new Cancellation();
  readonly revoked = new Cancellation();
  /** Oldest first. While it writes, each was taken inside all those before it. */
  readonly holds: LockHold[] = [];
  /** The latest that it was granted from the line. */
  entry: Entry;
  token: bigint | undefined;
  /** That of the call that began it, which a condition wait keeps. */
  readonly label: string | undefined;
  #state = NOT_WRITING;
  #read: LineGrant | undefined;
  #writeCount = 0;
  #stopListening: Undo = noop;
  #changed: Cancellation | undefined;

  constructor(grant: LineGrant) {
    this.entry = grant.entry;
    this.label = grant.label;
    if (grant.entry.claim.mode === 'shared') this.#read = grant;
    else this.#write(grant);
  }

  get is(): State['is'] {
    return this.#state.is;
  }

  /** Whether it is in a condition wait, so that nobody is inside its holds. */
  get isWaiting(): boolean {
    return 'wait' in this.#state;
  }

  /** Cancelled the next time that its holds or its state change. */
  get changed(): Cancellation {
    return (this.#changed ??= new Cancellation());
  }

  /** What stands behind its holds of one side, if it has any. */
  grantOf(side: Side): Revocable | undefined {
    return side === 'shared' ? this.#read : this.#writeCount > 0 ? this : undefined;
  }

  /** The line's grants that it has now. */
  grants(): LineGrant[] {
    const grants = 'grant' in this.#state ? [this.#state.grant] : [];
    return this.#read ? [...grants, this.#read] : grants;
  }

  /** Takes both sides. A wait on a condition ends, and does not regain the lock. */
  revoke(error: HoldLostError): void {
    if (this.revoked.cancelled) return;
    const state = this.#state;
    for (const grant of this.grants()) grant.revoke(error);
    this.lost.cancel(error);
    this.revoked.cancel(error);
    if ('wait' in state) state.wait.leave(this.lost.reason);
  }

  add(side: Side, home: Home, origin: Origin): LockHold {
    const hold =
      side === 'shared'
        ? new LockHold(this, this.#read!, home, origin)
        : new WriteHold(this, this, home, origin);
    this.holds.push(hold);
    this.#count(side, 1);
    return hold;
  }

  /** It may throw at once. */
  remove(hold: LockHold): Promise<void> {
    const { holds } = this;
    if (holds.at(-1) === hold) holds.pop();
    else holds.splice(holds.indexOf(hold), 1);
    if (this.#count(hold.side, -1) > 0) return Promise.resolve(throwIfLost(hold.grant));
    if (hold.side === 'shared') this.#read = undefined;
    return hold.grant.release();
  }

  isValid(): boolean {
    return 'grant' in this.#state && this.#state.grant.isValid() && !this.lost.cancelled;
  }

  nodes(): Entry[] {
    return [this.entry];
  }

  /** Gives up the exclusive side for good. */
  release(): Promise<void> {
    if ('wait' in this.#state)
      this.#state.wait.leave(new IllegalMonitorStateError(ENDED_IN_WAIT, this.entry.folder.site));
    return this.#giveUp(NOT_WRITING);
  }

  /** Takes the shared side beside the exclusive one, and calls `take` in the same step. */
  async downgrade<T>(wait: Wait, take: () => T): Promise<T> {
    throwIfLost(this);
    const writing = this.#state as State & { grant: LineGrant };
    this.#become({ is: 'downgrading', grant: writing.grant });
    try {
      const granted = this.entry.addHeir(READ).then((heir) => LineGrant.sole(heir, wait));
      this.#read = await wait.acquire(granted, discard, this.lost);
      this.#read.revoked.onCancel((error) => this.revoke(error as HoldLostError));
      return take();
    } finally {
      if (this.#state.is === 'downgrading') this.#become(writing);
    }
  }

  /** The first step of a condition wait. `wait` is left if the last hold ends meanwhile. */
  beginWait(wait: Wait): void {
    this.#become({ is: 'suspending', grant: (this.#state as { grant: LineGrant }).grant, wait });
  }

  /** Gives the lock up, and keeps the holds. */
  suspend(wait: Wait): Promise<void> {
    return this.#giveUp({ is: 'suspended', wait });
  }

  /** Gives false if its holds have all ended, or been revoked, meanwhile. */
  resume(grant: LineGrant): boolean {
    if (this.#state.is !== 'suspended' || this.revoked.cancelled) return false;
    this.#write(grant);
    grant.setHolds(this.#writeCount);
    return true;
  }

  /** The last step of a condition wait, however it went. */
  endWait(): void {
    const state = this.#state;
    if (state.is === 'suspending') this.#become({ is: 'writing', grant: state.grant });
    if (state.is === 'suspended') this.#become(NOT_WRITING);
  }

  #write(grant: LineGrant): void {
    this.entry = grant.entry;
    this.token = grant.token;
    this.#stopListening = grant.lost.onCancel((error) => {
      this.lost.cancel(error);
      grant.revoked.onCancel((why) => this.revoke(why as HoldLostError));
    });
    this.#become({ is: 'writing', grant });
  }

  async #giveUp(next: State): Promise<void> {
    const state = this.#state;
    this.isValid();
    this.#stopListening();
    this.#become(next);
    if ('grant' in state) await state.grant.release();
    this.lost.throwIfCancelled();
  }

  /** Gives how many holds that side now has. */
  #count(side: Side, change: 1 | -1): number {
    this.#announce();
    const count = side === 'shared' ? this.holds.length - this.#writeCount : (this.#writeCount += change);
    if (side === 'shared') this.#read!.setHolds(count);
    else if ('grant' in this.#state) this.#state.grant.setHolds(count);
    return count;
  }

  #become(state: State): void {
    this.#state = state;
    this.#announce();
  }

  #announce(): void {
    const changed = this.#changed;
    this.#changed = undefined;
    changed?.cancel();
  }
}
