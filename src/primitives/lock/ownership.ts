/** Who holds a lock, and how often: the owner rules of docs/owners.md, on top of a line. */
import { perClient, type Runtime } from '../../client/runtime.js';
import { Wait } from '../../client/wait.js';
import { checkFunction } from '../../core/arguments.js';
import { READ, type Claim } from '../../format/contender-name.js';
import { warn } from '../../core/diagnostics.js';
import { IllegalMonitorStateError } from '../../core/errors.js';
import { Gate } from '../../core/gate.js';
import { optionLimits, type WaitOptions } from '../../core/limits.js';
import type { Line } from '../../synchronizer/line/line.js';
import { discard } from '../../synchronizer/hold/grant.js';
import { LineGrant } from '../../synchronizer/line/line-grant.js';
import type { QueueOptions } from '../../synchronizer/line/local-queue.js';
import { Context, type Scope } from '../../synchronizer/hold/context.js';
import { holdOn, type Hold } from '../../synchronizer/hold/hold.js';
import { LooseHolds } from '../../synchronizer/hold/loose-holds.js';
import { Possession } from './possession.js';
import { closeScope, openScope, runScope } from './scope.js';
import { Tenure, type Count, type Side } from './tenure.js';

type CountKind = 'owned' | 'scoped' | 'anonymous';

const NOT_HELD =
  'the caller does not hold this lock; a hold belongs to the Task or withLock in which lock() was awaited, or with neither to that lock object';
const ADVICE = 'Use withLock, or call lock() inside Task.run, to give the hold an owner';

/** How many read counts stand behind each of a client's read nodes, by the node's id. */
export const readCounts = perClient<number>();

const clientNumbers = new WeakMap<Runtime, number>();
let lastClientNumber = 0;

export class Ownership {
  readonly line: Line;
  /** The same for all objects of one client, kind and path. */
  readonly key: string;
  readonly anonymous: LooseHolds<Count>;
  readonly #claims: Record<Side, Claim>;

  constructor(line: Line, exclusive: Claim) {
    const { runtime, path } = line.site;
    if (!clientNumbers.has(runtime)) clientNumbers.set(runtime, ++lastClientNumber);
    this.line = line;
    this.key = `${clientNumbers.get(runtime)} ${exclusive.family} ${path}`;
    this.#claims = { exclusive, shared: READ };
    this.anonymous = new LooseHolds(runtime.platform, () =>
      warn(
        'ANONYMOUS_HOLD',
        `${path}: a caller has waited 5 s behind an anonymous lock() on the same object, which cannot be re-entered. ${ADVICE}.`,
      ),
    );
  }

  /** Adds a count for the caller. `canFail` says that it is a try, which an upgrade makes fail at once. */
  lock(side: Side, wait: Wait, canFail: boolean): Promise<Hold | undefined> {
    const context = Context.current();
    const { task } = context;
    const owned = context.ownerOf(this.key)?.tenure ?? (task && task.lodge(this.key, new Tenure()));
    const tenure = owned ?? new Tenure();
    if (canFail && this.#isUpgrade(tenure, side)) return Promise.resolve(undefined);
    return this.#addCount(tenure, side, wait, owned ? 'owned' : 'anonymous');
  }

  async unlock(side: Side): Promise<void> {
    const tenure = this.#callersTenure();
    const count = tenure
      ? tenure.counts[side].findLast((each) => !each.scoped)
      : this.anonymous.find((each) => each.side === side);
    if (count && !count.grant.isSuspended) return count.hold.release();
    const inScope = !count && tenure?.possession(side);
    throw this.misuse(inScope ? 'unlock() cannot end the hold of withLock' : NOT_HELD);
  }

  /** Runs `fn` in a scope of its own: inside what the caller's owner holds, or else as a stranger. */
  async withScope<T>(
    side: Side,
    options: WaitOptions | undefined,
    fn: (hold: Hold) => T | PromiseLike<T>,
  ): Promise<T> {
    checkFunction('fn', fn);
    const wait = new Wait(this.line.site, optionLimits(options));
    let scope: Scope | Gate | undefined;
    let hold: Hold;
    try {
      wait.throwIfLeft();
      while ((scope = openScope(this.key)) instanceof Gate) {
        const gate = scope;
        await wait.park((stop) => gate.opened(stop));
      }
      hold = await this.#addCount(scope.tenure, side, wait, 'scoped');
    } catch (error) {
      if (scope && !(scope instanceof Gate)) closeScope(scope);
      throw error;
    } finally {
      wait.finish();
    }
    return runScope(scope, hold, fn);
  }

  /** The caller's valid counts on one side. */
  holdCount(side: Side): number {
    const tenure = this.#callersTenure();
    if (tenure) return tenure.possession(side)?.isValid() ? tenure.counts[side].length : 0;
    if (!this.anonymous.find(() => true)) return 0;
    throw this.misuse(
      `this lock is held anonymously, so there is no telling whether by the caller. ${ADVICE}`,
    );
  }

  /** The caller's exclusive hold, which a condition needs. An anonymous caller is taken to be the anonymous holder. */
  exclusiveCount(): Count {
    const tenure = this.#callersTenure();
    const count = tenure
      ? tenure.counts.exclusive[0]
      : this.anonymous.find(({ side }) => side === 'exclusive');
    if (!count || count.grant.isSuspended) throw this.misuse(NOT_HELD);
    count.grant.throwIfLost();
    return count;
  }

  takeGrant(side: Side, wait: Wait, rejoining?: QueueOptions): Promise<LineGrant> {
    return this.anonymous.admit(wait, () => this.line.acquire(this.#claims[side], wait, rejoining));
  }

  misuse(message: string): IllegalMonitorStateError {
    return new IllegalMonitorStateError(message, { path: this.line.path });
  }

  /** `undefined` for an anonymous caller. */
  #callersTenure(): Tenure | undefined {
    const context = Context.current();
    return context.ownerOf(this.key)?.tenure ?? (context.task && new Tenure());
  }

  #isUpgrade(tenure: Tenure, side: Side): boolean {
    return side === 'exclusive' && !tenure.possession('exclusive') && !tenure.isEmpty;
  }

  async #addCount(tenure: Tenure, side: Side, wait: Wait, kind: CountKind): Promise<Hold> {
    if (tenure.pending) {
      throw this.misuse(
        'this owner is already waiting for this lock; give each concurrent branch its own Task.run',
      );
    }
    if (this.#isUpgrade(tenure, side))
      throw this.misuse('a reader that waits for the write lock would wait for ever');
    const held = tenure.possession(side);
    held?.throwIfLost();
    if (held) return this.#count(tenure, side, held, kind);
    tenure.pending = true;
    try {
      const written = tenure.possession('exclusive');
      const grant = await (written ? this.#downgrade(written, wait) : this.takeGrant(side, wait));
      return this.#count(tenure, side, new Possession(grant), kind);
    } finally {
      tenure.pending = false;
      tenure.onSettled?.();
    }
  }

  async #downgrade(written: Possession, wait: Wait): Promise<LineGrant> {
    written.throwIfLost();
    const granted = written.entry.addHeir(READ).then((heir) => new LineGrant(heir));
    return wait.acquire(granted, discard, written.lost);
  }

  #count(tenure: Tenure, side: Side, possession: Possession, kind: CountKind): Hold {
    const counts = tenure.counts[side];
    const hold = holdOn(possession, async () => {
      counts.splice(counts.lastIndexOf(count), 1);
      this.anonymous.delete(count);
      this.#tally(count, -1);
      tenure.onSettled?.();
      if (tenure.isEmpty) tenure.endConditionWait?.();
      if (counts.length === 0) await possession.release();
      else possession.throwIfLost();
    });
    const count: Count = {
      tenure,
      side,
      grant: possession,
      hold,
      scoped: kind === 'scoped',
      home: this.anonymous,
    };
    counts.push(count);
    this.#tally(count, 1);
    if (kind === 'anonymous') this.anonymous.add(count);
    return hold;
  }

  #tally({ side, grant: possession }: Count, change: 1 | -1): void {
    if (side !== 'shared') return;
    const table = readCounts(this.line.site.runtime);
    const { id } = possession.entry;
    const total = (table.get(id) ?? 0) + change;
    if (total > 0) table.set(id, total);
    else table.delete(id);
  }
}
