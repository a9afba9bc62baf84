import type { Observable } from 'rxjs';
import type { Client } from '../../client/client.js';
import { siteOf } from '../../client/site.js';
import { querying } from '../../client/wait.js';
import { isRefusal } from '../../core/errors.js';
import type { ExclusiveHold } from '../../core/hold.js';
import { idOf, WRITE } from '../../format/contender-name.js';
import { readsOf } from '../../format/holder.js';
import type { Line } from '../../synchronizer/line/line.js';
import type { LockState } from '../../synchronizer/line/roster.js';
import { holdsOf, tenantsIn } from '../../synchronizer/line/tenure.js';
import type { Task } from '../../synchronizer/hold/task.js';
import type { Condition } from './condition.js';
import { Lock } from './lock.js';
import { localHolders, lockLine, queuedTasks, type LockOptions } from './lock-line.js';
import type { Side } from './owner.js';
import { Owners } from './owners.js';

/**
 * Many readers or one writer, across processes. It can share a path with Curator's `InterProcessReadWriteLock`.
 *
 * A writer may take the read lock, and so downgrade with no gap. A reader cannot upgrade: waiting for the
 * write lock is an `IllegalMonitorStateError`, and the tries give false.
 */
export class ReentrantReadWriteLock {
  readonly #line: Line;
  readonly #read: Lock;
  readonly #write: Lock<ExclusiveHold>;

  /** Does no I/O. Objects of one client and path are the same lock. */
  constructor(client: Client, path: string, options?: LockOptions) {
    const owners = new Owners(lockLine(siteOf(client, path, this), WRITE, options), WRITE);
    this.#line = owners.line;
    this.#read = new Lock(owners, 'shared', 'ReadLock');
    this.#write = new Lock(owners, 'exclusive', 'WriteLock');
  }

  /** Who holds either side and who waits: now, and after each change. */
  get state$(): Observable<LockState> {
    return this.#write.state$;
  }

  /** The shared side. */
  readLock(): Lock {
    return this.#read;
  }

  /** The exclusive side. */
  writeLock(): Lock<ExclusiveHold> {
    return this.#write;
  }

  /**
   * How many read holds there are, with their re-entries. Another client says how many stand on a node once that has
   * held for a second, and from then on within half a second of a change. Until then the node counts once.
   */
  getReadLockCount(): Promise<number> {
    const line = this.#line;
    return querying(line.site, async (session) => {
      const { contenders, admitted } = await line.view(session);
      const own = new Map<string, number>();
      for (const { entry, holds } of tenantsIn(line)) own.set(entry.id, (own.get(entry.id) ?? 0) + holds);
      const countOf = async (name: string): Promise<number> => {
        if (own.has(idOf(name))) return own.get(idOf(name))!;
        // One that has left since the listing, or that we may not read, held at least once.
        const node = await session.read('getData', `${line.path}/${name}`).catch((error: unknown) => {
          if (!isRefusal(error, 'NO_AUTH')) throw error;
        });
        return node ? readsOf(node.data) : 1;
      };
      const readers = contenders.slice(0, admitted).filter(({ claim }) => claim.mode === 'shared');
      const counts = await Promise.all(readers.map(({ name }) => countOf(name)));
      return counts.reduce((sum, count) => sum + count, 0);
    });
  }

  /** How many read counts the caller has. */
  getReadHoldCount(): number {
    return this.#read.getHoldCount();
  }

  /** How many write counts the caller has. */
  getWriteHoldCount(): number {
    return this.#write.getHoldCount();
  }

  /** Whether anyone holds the write lock. */
  isWriteLocked(): Promise<boolean> {
    return this.#write.isLocked();
  }

  /** Whether the caller holds the write lock. */
  isWriteLockedByCurrentThread(): boolean {
    return this.#write.isHeldByCurrentThread();
  }

  /** Whether this object was made with `fair: true`. */
  isFair(): boolean {
    return this.#write.isFair();
  }

  /** The Task of this client that holds the write lock. `state$` shows any other holder. */
  getOwner(): Promise<Task | undefined> {
    return this.#write.getOwner();
  }

  /** Whether a Task is among `getQueuedThreads()`. */
  hasQueuedThread(task: Task): Promise<boolean> {
    return this.#write.hasQueuedThread(task);
  }

  /** The Tasks that wait for either side through this client, in no set order. Each has its place. */
  getQueuedThreads(): Promise<Task[]> {
    return this.#write.getQueuedThreads();
  }

  /** Those of `getQueuedThreads()` that wait to read. */
  getQueuedReaderThreads(): Promise<Task[]> {
    return queuedTasks(this.#line, 'shared');
  }

  /** Those of `getQueuedThreads()` that wait to write. */
  getQueuedWriterThreads(): Promise<Task[]> {
    return queuedTasks(this.#line, 'exclusive');
  }

  /** Whether anyone waits for either side. */
  hasQueuedThreads(): Promise<boolean> {
    return this.#write.hasQueuedThreads();
  }

  /** How many wait for either side. It is exact only in fair mode. */
  getQueueLength(): Promise<number> {
    return this.#write.getQueueLength();
  }

  /** Whether anyone waits on a condition of the write lock, which the caller must hold. */
  hasWaiters(condition: Condition): Promise<boolean> {
    return this.#write.hasWaiters(condition);
  }

  /** How many wait on a condition of the write lock, which the caller must hold. */
  getWaitQueueLength(condition: Condition): Promise<number> {
    return this.#write.getWaitQueueLength(condition);
  }

  /** The Tasks of this client that wait on a condition and have not been signalled. The caller must hold the write lock. */
  getWaitingThreads(condition: Condition): Promise<Task[]> {
    return this.#write.getWaitingThreads(condition);
  }

  /** This client's holds, with their re-entries. It makes no request, so it knows nothing of other clients. */
  toString(): string {
    const count = (side: Side): number => holdsOf(localHolders(this.#line, side));
    return `ReentrantReadWriteLock(${this.#line.path})[Write locks = ${count('exclusive')}, Read locks = ${count('shared')} in this client]`;
  }
}
