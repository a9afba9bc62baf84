export type { CloseOptions } from './client/runtime.js';
export type { HoldOptions } from './core/limits.js';
export { withLocks, type HoldsOf } from './primitives/lock/with-locks.js';
