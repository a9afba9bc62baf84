/// <reference lib="es2022" preserve="true" />
/// <reference lib="esnext.disposable" preserve="true" />
/// <reference types="node" preserve="true" />

/**
 * java.util.concurrent for a fleet of Node processes, on ZooKeeper.
 *
 * @packageDocumentation
 */
export { connect } from './client/connect.js';
export {
  Client,
  type CreateOptions,
  type DeleteOptions,
  type NodeData,
  type SetDataOptions,
  type VersionOptions,
} from './client/client.js';
export type { Operation, OperationResults } from './client/operations.js';
export type { ClientState, ConnectOptions } from './client/options.js';
export type { CloseOptions } from './client/runtime.js';

export type { Codec, CodecOptions } from './core/codec.js';
export {
  BrokenBarrierError,
  CancellationError,
  ClosedError,
  ConnectionError,
  CoordinationError,
  DestroyedError,
  ExecutionError,
  HoldLostError,
  IllegalMonitorStateError,
  IllegalStateError,
  MismatchError,
  NoSuchElementError,
  OutcomeUnknownError,
  TimeoutError,
  UnsupportedOperationError,
  ZooKeeperError,
  type ErrorDetails,
} from './core/errors.js';
export type { ExclusiveHold, Hold, WriteOptions } from './core/hold.js';
export type { AbortOptions, HoldOptions, WaitOptions } from './core/limits.js';
export { TimeUnit } from './core/time-unit.js';
export type { Acl, Auth, CreateMode, NodeEventType, Permission, Sasl, Stat } from './core/znode.js';

export { toNodeName } from './format/node-name.js';

export {
  watchEvents,
  type EventType,
  type KeeperState,
  type WatchedEvent,
} from './observables/watch-events.js';
export { watchChildren, watchData, watchExists } from './observables/watch-node.js';
export { watchTree } from './observables/watch-tree.js';

export type { LockState, Participant } from './synchronizer/line/roster.js';
export { Task } from './synchronizer/hold/task.js';
export type { SemaphoreState } from './primitives/semaphore/permits.js';

export type { Atomic } from './primitives/atomic/atomic.js';
export { AtomicLong } from './primitives/atomic/atomic-long.js';
export { AtomicReference } from './primitives/atomic/atomic-reference.js';
export { ConcurrentMap } from './primitives/map/concurrent-map.js';
export { BlockingQueue, type QueueOptions } from './primitives/queue/blocking-queue.js';
export type { Condition } from './primitives/lock/condition.js';
export { CountDownLatch, type CountDownOptions } from './primitives/latch/count-down-latch.js';
export { CyclicBarrier, type BarrierState } from './primitives/barrier/cyclic-barrier.js';
export type { Lock } from './primitives/lock/lock.js';
export type { LockOptions } from './primitives/lock/lock-line.js';
export { Mutex } from './primitives/lock/mutex.js';
export type { ReentrantHold } from './primitives/lock/reentrant-hold.js';
export { ReentrantLock } from './primitives/lock/reentrant-lock.js';
export {
  ReentrantReadWriteLock,
  ReentrantReadWriteLock as ReadWriteLock,
} from './primitives/lock/reentrant-read-write-lock.js';
export { withLocks, type HoldsOf } from './primitives/lock/with-locks.js';
export { CompletableFuture, type FutureState } from './primitives/future/completable-future.js';
export { Phaser, type PhaserState } from './primitives/phaser/phaser.js';
export {
  RateLimiter,
  type RateLimiterOptions,
  type RateLimiterState,
} from './primitives/limiter/rate-limiter.js';
export { Semaphore, type Acquired, type SemaphoreOptions } from './primitives/semaphore/semaphore.js';

export { Group, type Member, type Membership } from './recipes/group.js';
export { LeaderElection, type ElectionOptions } from './recipes/leader-election.js';
export { Topic, type TopicOptions } from './recipes/topic.js';

export type { Job } from './recipes/executor/attempt.js';
export {
  ExecutorService,
  type ExecutorOptions,
  type FailedJob,
  type SubmitOptions,
  type WorkOptions,
} from './recipes/executor/executor-service.js';
export type { Future } from './recipes/executor/future.js';
export type { ExecutorState } from './recipes/executor/overview.js';
export { UnrecoverableError } from './recipes/executor/unrecoverable-error.js';
export type { ScheduledRun } from './recipes/scheduler/runner.js';
export {
  ScheduledExecutorService,
  type CronOptions,
  type Schedule,
  type ScheduleOptions,
} from './recipes/scheduler/scheduled-executor-service.js';
