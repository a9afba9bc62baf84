import { AsyncLocalStorage } from 'node:async_hooks';

/** Carries the current owner along the async call chain. What it holds is the synchronizer's business. */
export const ownerContext = new AsyncLocalStorage<object | undefined>();

/** Callbacks inherit the context of whoever started their socket or timer, who must not lend them a lock. */
export function withoutOwner<T>(callback: () => T): T {
  return ownerContext.run(undefined, callback);
}
