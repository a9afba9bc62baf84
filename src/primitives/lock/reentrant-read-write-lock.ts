import type { Observable } from 'rxjs';
import type { Client } from '../../client/client.js';
import { siteOf } from '../../client/site.js';
import { querying } from '../../client/wait.js';
import { idOf, WRITE } from '../../format/contender-name.js';
import type { Line } from '../../synchronizer/line/line.js';
import type { LockState } from '../../synchronizer/line/roster.js';
import type { ExclusiveHold } from '../../synchronizer/hold/hold.js';
import { readCounts } from './owner.js';
import type { Condition } from './condition.js';
import { Lock } from './lock.js';
import { lockLine, type LockOptions } from './lock-line.js';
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

  /** How many read holds there are. Another client's re-entries, and its readers that share a node, count once. */
  async getReadLockCount(): Promise<number> {
    const view = await querying(this.#line.site, (session) => this.#line.view(session));
    const local = readCounts(this.#line.site.runtime);
    return view.contenders
      .slice(0, view.admitted)
      .filter(({ claim }) => claim.mode === 'shared')
      .reduce((sum, { name }) => sum + (local.get(idOf(name)) ?? 1), 0);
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
}
