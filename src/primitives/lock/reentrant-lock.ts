import type { Client } from '../../client/client.js';
import { siteOf } from '../../client/site.js';
import type { ExclusiveHold } from '../../core/hold.js';
import { MUTEX } from '../../format/contender-name.js';
import { Lock } from './lock.js';
import { lockLine, type LockOptions } from './lock-line.js';
import { Owners } from './owners.js';

/**
 * A mutual exclusion lock across processes. It can share a path with Curator's `InterProcessMutex` and
 * kazoo's `Lock`, and leaves nothing in ZooKeeper while idle.
 */
export class ReentrantLock extends Lock<ExclusiveHold> {
  /** Does no I/O. Objects of one client and path are the same lock. */
  constructor(client: Client, path: string, options?: LockOptions) {
    super(new Owners(lockLine(siteOf(client, path), MUTEX, options), MUTEX), 'exclusive', 'ReentrantLock');
  }
}
