import { Observable, type Subscriber } from 'rxjs';
import { lookingOut, type Lookout } from '../client/lookout.js';
import type { Runtime } from '../client/runtime.js';
import type { WatchListener } from '../client/watch-registry.js';
import { Cancellation } from '../core/cancellation.js';
import { ClosedError } from '../core/errors.js';

/** Ends a stream: closing the client completes it, and anything else is an error. */
export function endWith(subscriber: Subscriber<never>, error: unknown): void {
  if (error instanceof ClosedError) subscriber.complete();
  else subscriber.error(error);
}

/**
 * The loop behind every stream. It runs `look` at the start, after each change to what that read, and on
 * each new session, until it is unsubscribed. It emits nothing itself: it only completes or fails.
 */
export function watching(
  runtime: Runtime,
  look: (lookout: Lookout) => Promise<void>,
  onEvent?: WatchListener,
): Observable<never> {
  return new Observable((subscriber) => {
    const unsubscribed = new Cancellation();
    const loop = async (lookout: Lookout): Promise<never> => {
      unsubscribed.throwIfCancelled();
      lookout.session.sync();
      for (;;) {
        await look(lookout);
        await lookout.next(unsubscribed);
      }
    };
    runtime
      .acrossSessions((session) => lookingOut(session, loop, onEvent), unsubscribed)
      .catch((error: unknown) => {
        if (!unsubscribed.cancelled) endWith(subscriber, error);
      });
    return () => unsubscribed.cancel();
  });
}
