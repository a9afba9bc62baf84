import { AsyncLocalStorage, AsyncResource } from 'node:async_hooks';

/** Carries the current owner along the async call chain. What it holds is the synchronizer's business. */
export const ownerContext = new AsyncLocalStorage<object | undefined>();

const NOBODYS = new AsyncResource('zookeeper-concurrent');

/**
 * Runs work that serves many callers. Sockets and timers inherit the async context of whoever started them,
 * who must lend them neither a lock nor the stores of their own `AsyncLocalStorage`.
 */
export function detached<T>(callback: () => T): T {
  return NOBODYS.runInAsyncScope(callback);
}

/** Gives a function that runs a caller's callbacks with that caller's own stores, but with no owner. */
export function callersContext(): <T>(callback: () => T) => T {
  const resource = new AsyncResource('zookeeper-concurrent');
  return (callback) => resource.runInAsyncScope(() => ownerContext.run(undefined, callback));
}
