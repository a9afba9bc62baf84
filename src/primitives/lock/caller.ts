/**
 * Whether a call is inside a hold. The async context names the owners that it may belong to, and grants nothing:
 * timers and listeners inherit it too. A trace says which of their scopes await the call, and through which forks.
 *
 * A call re-enters when it is inside every hold of a writer. So those holds nest, and only the innermost has code
 * running under it: each of the others awaits that code. Where the trace shows nothing the call is outside.
 */
import type { Undo } from '../../core/undo.js';
import { Scope } from '../../synchronizer/hold/context.js';
import { Task } from '../../synchronizer/hold/task.js';
import { Trace, type Fork } from '../../synchronizer/hold/trace.js';
import { ANONYMOUS, latestSerial, type LockHold, type Origin, type Owner, type Side } from './owner.js';
import { TaskOwners } from './task-owners.js';

export type Verdict =
  /** No owner around it has the lock. */
  | { readonly is: 'stranger' }
  | { readonly is: 'inside'; readonly owner: Owner }
  /** It is a reader that asks to write. */
  | { readonly is: 'upgrade' }
  | Behind;

/** The call must wait for a hold. */
export interface Behind {
  /** A sibling's hold ends without the call. The holder of any other may be waiting for it, out of sight. */
  readonly is: 'behind a sibling' | 'out of sight';
  readonly owner: Owner;
  readonly hold: LockHold;
  /** Whether it is inside an older hold, so that it will need no grant of its own. */
  readonly isEnclosed: boolean;
}

const STRANGER: Verdict = { is: 'stranger' };

/** One call on one lock. It sees nothing until it has looked. */
export class Caller {
  /** For `hold.run`: the hold that the call is inside, on the user's word. */
  readonly within: LockHold | undefined;
  readonly #key: string;
  readonly #scope = Scope.current();
  #trace: Trace | undefined;
  /** The latest hold when the call came to be awaited. Whoever took a later one was running beside the call. */
  #awaitedSince = latestSerial();

  constructor(key: string, within?: LockHold) {
    this.#key = key;
    this.within = within;
  }

  get task(): Task | undefined {
    return Task.of(this.#scope);
  }

  /** Whether a scope around it awaited it at the last look. */
  get isAwaited(): boolean {
    return this.#sees(this.#scope?.taskRun) || this.#scopes().some((scope) => this.#sees(scope));
  }

  look(): void {
    this.#trace = new Trace(this);
    this.#awaitedSince = this.isAwaited ? Math.min(this.#awaitedSince, latestSerial()) : Infinity;
  }

  /** Those of the scopes around it, nearest first, and then its Task's. */
  owners(): Owner[] {
    if (this.within) return [this.within.owner];
    const { task } = this;
    const owners = new Set(this.#scopes().map(({ owner }) => owner as Owner));
    if (task) for (const owner of TaskOwners.of(task).get(this.#key)) owners.add(owner);
    return [...owners].filter(({ holds }) => holds.length > 0);
  }

  isInScopeOf(owner: Owner): boolean {
    return this.#scopes().some((scope) => scope.owner === owner);
  }

  /** Calls back when one of its owners changes, or its Task gains one. */
  onChange(callback: () => void): Undo {
    const { task } = this;
    const undos = this.owners().map(({ changed }) => changed.onCancel(callback));
    if (task) undos.push(TaskOwners.of(task).onAdd(this.#key, callback));
    return () => undos.forEach((undo) => undo());
  }

  judge(side: Side): Verdict {
    const owner = this.owners().find(({ isWaiting }) => !isWaiting);
    if (!owner) return STRANGER;
    if (owner.grantOf('exclusive')) return this.judgeIn(owner);
    // Readers have nothing to exclude, and one that queued behind a waiting writer might wait for itself.
    if (side === 'shared') return { is: 'inside', owner };
    return owner.holds.some((hold) => this.isInside(hold)) ? { is: 'upgrade' } : this.judgeIn(owner);
  }

  /** Whether it is inside all of an owner's holds. If not, it is behind the oldest that it is outside. */
  judgeIn(owner: Owner): Verdict {
    const outside = this.#outside(owner);
    const isEnclosed = outside.length < owner.holds.length;
    const hold = outside.at(-1);
    if (!hold) {
      if (owner.is !== 'downgrading') return { is: 'inside', owner };
      return { is: 'behind a sibling', owner, hold: owner.holds.at(-1)!, isEnclosed };
    }
    const { origin } = hold;
    const isSibling =
      origin.is === 'lock'
        ? this.#relationTo(hold, origin) === 'sibling'
        : origin.is !== 'anonymous' && isEnclosed && !this.#scopes().includes(origin.scope);
    return { is: isSibling ? 'behind a sibling' : 'out of sight', owner, hold, isEnclosed };
  }

  /** How many of an owner's holds of one side it is inside. */
  count(owner: Owner, side: Side): number {
    const ofSide = (holds: LockHold[]): number => holds.filter((hold) => hold.side === side).length;
    return ofSide(owner.holds) - ofSide(this.#outside(owner));
  }

  isInside(hold: LockHold): boolean {
    const { origin } = hold;
    if (hold === this.within) return true;
    if (origin.is === 'lock') return this.#relationTo(hold, origin) === 'inside';
    return origin.is !== 'anonymous' && this.#sees(origin.scope);
  }

  /** The forks between a hold and the call, if the holder is seen to await it. */
  forksSince({ origin }: LockHold): readonly Fork[] | undefined {
    if (origin.is === 'anonymous') return undefined;
    if (!origin.scope.isRunning) return this.#forksBelow(this.#scope?.taskRun);
    const forks = this.#forksBelow(origin.scope);
    return origin.is === 'lock' ? forks?.slice(countCommon(origin.forks, forks)) : forks;
  }

  /** The origin of a `lock()` made here: the innermost of the owner's scopes that awaits it, else its Task's run. */
  origin(owner: Owner): Origin {
    const outer = owner.holds.findLast(({ origin }) => 'scope' in origin && this.#sees(origin.scope))?.origin;
    const scope = outer && 'scope' in outer ? outer.scope : this.#scope?.taskRun;
    const forks = this.#forksBelow(scope);
    return scope && forks ? { is: 'lock', scope, forks } : ANONYMOUS;
  }

  /** Newest first. To be inside a scope is to be inside all that the scope was taken in. */
  #outside({ holds }: Owner): LockHold[] {
    const outside: LockHold[] = [];
    for (let i = holds.length - 1; i >= 0; i--) {
      const hold = holds[i]!;
      if (!this.isInside(hold)) outside.push(hold);
      else if (hold.isScoped || hold === this.within) break;
    }
    return outside;
  }

  #relationTo(hold: LockHold, { scope, forks }: Origin & { is: 'lock' }): 'inside' | 'sibling' | 'outside' {
    const hasJoined = (from: number): boolean => forks.slice(from).every(({ joins }) => joins);
    if (!scope.isRunning) {
      // An earlier run of the Task took it, and left it to the others.
      const isAwaited = this.within !== undefined || this.#sees(this.#scope?.taskRun);
      return isAwaited && hasJoined(0) ? 'inside' : 'outside';
    }
    const own = this.#forksBelow(scope);
    if (!own) {
      const given = this.within?.origin;
      const taken = given?.is === 'lock' && given.scope === scope ? given.forks : [];
      return given && countCommon(forks, taken) === forks.length ? 'inside' : 'outside';
    }
    const common = countCommon(forks, own);
    if (common < forks.length && forks[common]!.site === own[common]?.site) return 'sibling';
    return hold.serial <= this.#awaitedSince && hasJoined(common) ? 'inside' : 'outside';
  }

  #scopes(): Scope[] {
    return this.#scope?.around(this.#key) ?? [];
  }

  #sees(scope: Scope | undefined): boolean {
    return scope !== undefined && scope.isRunning && this.#trace?.has(scope) === true;
  }

  #forksBelow(scope: Scope | undefined): readonly Fork[] | undefined {
    return this.#sees(scope) ? this.#trace!.forksBelow(scope!) : undefined;
  }
}

function countCommon(a: readonly Fork[], b: readonly Fork[]): number {
  const differs = a.findIndex(({ site, index }, i) => site !== b[i]?.site || index !== b[i].index);
  return differs < 0 ? a.length : differs;
}
