/**
 * Who holds a lock, and how often: the rules of docs/owners.md, on top of a line. It makes no request of its own.
 *
 * A call with no owner around it goes straight to the line. Any other is judged (caller.ts), and waits until the
 * verdict lets it re-enter or the line grants it the lock (nested-wait.ts).
 */
import { trying, waiting, type OnTimeout, type Wait } from '../../client/wait.js';
import { warn } from '../../core/diagnostics.js';
import { IllegalMonitorStateError, lostWith } from '../../core/errors.js';
import type { Hold } from '../../core/hold.js';
import { optionLimits, type Limits, type WaitOptions } from '../../core/limits.js';
import { READ, type Claim } from '../../format/contender-name.js';
import { runHeld } from '../../synchronizer/hold/body.js';
import { Scope } from '../../synchronizer/hold/context.js';
import { throwIfLost } from '../../synchronizer/hold/grant.js';
import { GrantHold } from '../../synchronizer/hold/hold.js';
import { ObjectHolds } from '../../synchronizer/hold/object-holds.js';
import { Task } from '../../synchronizer/hold/task.js';
import { runMarked } from '../../synchronizer/hold/trace.js';
import type { LineGrant } from '../../synchronizer/line/line-grant.js';
import type { Line } from '../../synchronizer/line/line.js';
import type { QueueOptions } from '../../synchronizer/line/local-queue.js';
import { timeoutsIn } from '../../synchronizer/line/timeouts.js';
import { Caller } from './caller.js';
import { publishingWait } from './inner-wait.js';
import { lockKey, type LockHolding } from './lock-line.js';
import { NestedWait } from './nested-wait.js';
import { ANONYMOUS, Owner, type Home, type LockHold, type Side } from './owner.js';
import { TaskOwners } from './task-owners.js';

/** Which method was called. A try fails at an upgrade, where the others throw. */
type Method = 'withLock' | 'run' | 'lock' | 'tryLock' | 'tryHold';

const isScoped = (method: Method): method is 'withLock' | 'run' => method === 'withLock' || method === 'run';

const isByHold = (method: Method): boolean => method !== 'lock' && method !== 'tryLock';

/** As in Java, only an untimed `tryLock()` passes those who wait. A free write lock is always its first waiter's. */
const barging = (side: Side, method: Method, { limits }: Wait): QueueOptions | undefined =>
  side === 'shared' && method === 'tryLock' && limits.timeoutMs === 'once'
    ? { isTry: true, barges: true }
    : undefined;

export const NOT_HELD =
  'the caller does not hold this lock; a hold belongs to the Task or withLock in which lock() was awaited, or with neither to that lock object';
const ADVICE = 'Use withLock, or call lock() inside Task.run, to give the hold an owner';

export class Owners implements Home {
  readonly line: Line;
  /** The same for all objects of one client, kind and path. */
  readonly key: string;
  readonly anonymous: ObjectHolds<LockHold>;
  readonly #claims: Record<Side, Claim>;
  readonly #onTimeout: Record<Side, OnTimeout>;

  constructor(line: Line, exclusive: Claim) {
    const { runtime, path } = line.site;
    this.line = line;
    this.key = lockKey(line.site, exclusive.family);
    this.#claims = { exclusive, shared: READ };
    this.#onTimeout = { exclusive: timeoutsIn(line, 'exclusive'), shared: timeoutsIn(line, 'shared') };
    this.anonymous = new ObjectHolds(
      runtime.platform,
      () => this.#end(this.#findAnonymous('shared')),
      () =>
        warn(
          'ANONYMOUS_HOLD',
          `${path}: a caller has waited 5 s behind an anonymous lock() on the same object, which cannot be re-entered. ${ADVICE}.`,
        ),
    );
  }

  /** Adds a hold for the caller. A try gives `undefined` when its time is up. */
  lock(side: Side, limits: Limits, method: 'lock' | 'tryLock' | 'tryHold'): Promise<Hold | undefined> {
    const { site } = this.line;
    const caller = this.#caller();
    const take = async (wait: Wait): Promise<Hold | undefined> => {
      const options = barging(side, method, wait);
      const hold = caller
        ? await this.#enter(caller, side, wait, method)
        : new Owner(await this.takeGrant(side, wait, isByHold(method), options)).add(side, this, ANONYMOUS);
      if (!hold || limits.maxHoldMs === undefined) return hold;
      // A read hold with a limit is like no other, so nobody else's `unlock()` may end it in place of their own.
      if (side === 'shared') this.anonymous.delete(hold);
      GrantHold.limit(hold, hold.grant, site, limits.maxHoldMs);
      return hold;
    };
    const call = (): Promise<Hold | undefined> =>
      (method === 'lock' ? waiting : trying)(
        site,
        this.#limitsOf(caller, limits),
        take,
        this.#onTimeout[side],
      );
    return caller ? runMarked(caller, call, undefined) : call();
  }

  /** Goes by the context alone: whoever took a hold out of the owner's sight must still be able to end it. */
  async unlock(side: Side): Promise<void> {
    const caller = this.#caller();
    const owners = caller?.owners().filter(({ is }) => is !== 'suspended') ?? [];
    const hold = caller && this.#takenBy(caller, owners, side);
    if (hold) return this.#end(hold);
    if (this.#isAnonymous(caller)) return this.#end(this.#leftByBranch(side) ?? this.#findAnonymous(side));
    const isInScope = owners.some((owner) => owner.grantOf(side));
    throw this.misuse(isInScope ? 'unlock() cannot end the hold of withLock' : NOT_HELD);
  }

  /** Adds a hold with a scope of its own, for a function to run in. */
  takeScope(side: Side, limits: Limits, within?: LockHold): Promise<LockHolding> {
    const { site } = this.line;
    const caller = within ? new Caller(this.key, within) : this.#caller();
    const take = async (wait: Wait): Promise<LockHolding> => {
      const hold = caller
        ? (await this.#enter(caller, side, wait, within ? 'run' : 'withLock'))!
        : this.#addScope(new Owner(await this.takeGrant(side, wait, true)), side, 'withLock');
      const { grant, owner } = hold;
      const { scope } = hold.origin as { scope: Scope };
      const release = (): Promise<void> => {
        const released = hold.release();
        if (owner.holds.length > 0) this.#bequeath(owner, scope);
        return released;
      };
      GrantHold.limit(hold, grant, site, limits.maxHoldMs);
      return { hold, grant, scope, reenters: true, release };
    };
    return waiting(site, this.#limitsOf(caller, limits), take, this.#onTimeout[side]);
  }

  run<T>(hold: LockHold, fn: (hold: Hold) => T | PromiseLike<T>, options?: WaitOptions): Promise<T> {
    // Another reader's `unlock()` may have moved it onto the object's other read holds.
    const hasMoved = !hold.owner.holds.includes(hold) && hold.isValid();
    const within = hasMoved ? this.#findAnonymous('shared') : hold;
    return runHeld<Hold, T>(this.line.site.runtime, fn, () =>
      this.takeScope(hold.side, optionLimits(options), within),
    );
  }

  /** The caller's valid holds on one side. */
  holdCount(side: Side): number {
    const caller = this.#caller();
    if (this.#isAnonymous(caller) && this.anonymous.find(() => true)) {
      throw this.misuse(
        `this lock is held anonymously, so there is no telling whether by the caller. ${ADVICE}`,
      );
    }
    const owner = caller?.owners().find((each) => each.grantOf(side)?.isValid());
    if (!caller || !owner) return 0;
    caller.look();
    const count = caller.count(owner, side);
    if (count > 0 || caller.judgeIn(owner).is !== 'out of sight') return count;
    throw this.misuse(
      'the holder of this lock is not seen to await the caller, so there is no telling whether the caller holds it. Ask inside hold.run, or inside withLock or Task.run and a call that it awaits',
    );
  }

  /** The writer of the caller's context, which a condition needs. An anonymous caller is taken to be the anonymous holder. */
  writer(): Owner {
    const caller = this.#caller();
    const writers = caller?.owners().filter((each) => each.is !== 'suspended' && each.grantOf('exclusive'));
    const owner =
      writers?.find((each) => each.is !== 'not writing') ??
      (this.#isAnonymous(caller) ? this.#findAnonymous('exclusive')?.owner : undefined) ??
      writers?.[0];
    if (!owner) throw this.misuse(NOT_HELD);
    throwIfLost(owner);
    return owner;
  }

  /** `byHold` says that `unlock()` is not how it will be released. */
  takeGrant(side: Side, wait: Wait, byHold: boolean, options?: QueueOptions): Promise<LineGrant> {
    const granted = this.anonymous.admit(wait, byHold, () =>
      this.line.acquire(this.#claims[side], wait, options),
    );
    return publishingWait(this.line.site, wait, granted, this.key);
  }

  misuse(message: string): IllegalMonitorStateError {
    return new IllegalMonitorStateError(message, { path: this.line.path });
  }

  /** `undefined` outside any Task and any scope of this lock. */
  #caller(): Caller | undefined {
    const scope = Scope.current();
    return scope && (Task.of(scope) || scope.around(this.key).length > 0) ? new Caller(this.key) : undefined;
  }

  /** A drain waits for a hold to end, so it lets the calls inside that hold go on. */
  #limitsOf(caller: Caller | undefined, limits: Limits): Limits {
    return caller && caller.owners().length > 0 ? { ...limits, inDrain: 'works' } : limits;
  }

  /** A scope that has given the lock up is no owner to the calls that take it meanwhile. */
  #isAnonymous(caller: Caller | undefined): boolean {
    const hasGrant = (owner: Owner): boolean =>
      owner.is === 'not writing' ? owner.grantOf('shared') !== undefined : owner.is !== 'suspended';
    return !caller || (!caller.task && !caller.owners().some(hasGrant));
  }

  /** A verdict and the hold that it allows are one synchronous step. */
  async #enter(caller: Caller, side: Side, wait: Wait, method: Method): Promise<LockHold | undefined> {
    const nested = new NestedWait(this.line.site, wait, caller);
    const acquire = (inLine: Wait): Promise<LineGrant> =>
      this.takeGrant(side, inLine, isByHold(method), barging(side, method, wait));
    const { within } = caller;
    try {
      // Even a reader's `lock()` needs a trace, for its origin.
      if (!isScoped(method) && caller.owners().length > 0) await nested.earlyPause();
      for (;;) {
        if (within && !within.owner.holds.includes(within)) throw this.misuse('this hold has ended');
        nested.throwIfFailed();
        const verdict = nested.judge(side);
        if (verdict.is === 'inside') {
          nested.leaveLine();
          wait.throwIfLeft();
          const { owner } = verdict;
          const held = owner.grantOf(side);
          if (!held) return await owner.downgrade(wait, () => this.#add(caller, owner, side, method));
          throwIfLost(held);
          return this.#add(caller, owner, side, method);
        }
        if (verdict.is === 'upgrade') {
          if (method === 'tryLock' || method === 'tryHold') return undefined;
          throw this.misuse('a reader that waits for the write lock would wait for ever');
        }
        const grant = verdict.is === 'stranger' && nested.takeGrant();
        if (grant) {
          if (!isScoped(method)) caller.look();
          return this.#add(caller, new Owner(grant), side, method);
        }
        await nested.pause(verdict.is === 'stranger' ? undefined : verdict, acquire);
      }
    } catch (error) {
      throw isScoped(method) && error !== wait.reason ? lostWith(error, { body: 'not-started' }) : error;
    } finally {
      nested.finish();
    }
  }

  #add(caller: Caller, owner: Owner, side: Side, method: Method): LockHold {
    if (isScoped(method)) return this.#addScope(owner, side, method);
    const hold = owner.add(side, this, caller.origin(owner));
    this.#giveToTask(caller, owner);
    return hold;
  }

  #addScope(owner: Owner, side: Side, is: 'withLock' | 'run'): LockHold {
    return owner.add(side, this, { is, scope: new Scope(owner, this.key) });
  }

  #giveToTask(caller: Caller, owner: Owner): void {
    const { task } = caller;
    if (task && !caller.isInScopeOf(owner)) TaskOwners.of(task).add(this.key, owner);
  }

  /** What `lock()` took inside a scope outlives it, as in a thread. It falls to whoever awaits the scope. */
  #bequeath(owner: Owner, ended: Scope): void {
    if (owner.holds.every((hold) => hold.isScoped)) return;
    const caller = new Caller(this.key);
    for (const hold of owner.holds) {
      const { origin } = hold;
      if (origin.is !== 'lock' || origin.scope !== ended) continue;
      caller.look();
      hold.fallTo(origin.forks.every(({ joins }) => joins) ? caller.origin(owner) : ANONYMOUS);
    }
    this.#giveToTask(caller, owner);
  }

  /** The newest hold that `lock()` took. Branches read together, so among read holds it looks for the caller's own. */
  #takenBy(caller: Caller, owners: Owner[], side: Side): LockHold | undefined {
    const taken = owners.flatMap(({ holds }) => holds.filter((hold) => hold.side === side && !hold.isScoped));
    if (side === 'exclusive' || taken.length < 2) return taken.at(-1);
    caller.look();
    return (
      taken.findLast((hold) => caller.isInside(hold)) ??
      taken.findLast(({ origin }) => origin.is === 'anonymous') ??
      taken.at(-1)
    );
  }

  /** A `Promise.all` that rejects can end a Task while one of its branches still has to unlock. */
  #leftByBranch(side: Side): LockHold | undefined {
    const run = Scope.current()?.taskRun;
    if (!run) return undefined;
    const isBranchs = ({ origin }: LockHold): boolean =>
      origin.is === 'lock' && origin.scope === run && origin.forks.some(({ joins }) => !joins);
    return [...TaskOwners.of(run.owner as Task).get(this.key)]
      .flatMap(({ holds }) => holds)
      .findLast((hold) => hold.side === side && isBranchs(hold));
  }

  #findAnonymous(side: Side): LockHold | undefined {
    return this.anonymous.find((hold) => hold.side === side);
  }

  #end(hold: LockHold | undefined): Promise<void> {
    if (!hold) throw this.misuse(NOT_HELD);
    return hold.home.anonymous.releaseForAnyone(hold, hold);
  }
}
