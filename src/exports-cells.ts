export { CompletableFuture, type FutureState } from './primitives/future/completable-future.js';
export { Phaser, type PhaserState } from './primitives/phaser/phaser.js';
export {
  RateLimiter,
  type RateLimiterOptions,
  type RateLimiterState,
} from './primitives/limiter/rate-limiter.js';
