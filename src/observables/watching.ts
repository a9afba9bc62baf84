import { Observable, type Subscriber } from 'rxjs';
import { withWatcher, type Watcher } from '../client/watcher.js';
import type { Runtime } from '../client/runtime.js';
import type { Session } from '../client/session.js';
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
 * each new link, until it is unsubscribed. It emits nothing itself: it only completes or fails.
 */
export function watching(
  runtime: Runtime,
  look: (watcher: Watcher, session: Session) => Promise<void>,
  onEvent?: WatchListener,
): Observable<never> {
  return new Observable((subscriber) => {
    const unsubscribed = new Cancellation();
    const loop = async (watcher: Watcher, session: Session): Promise<never> => {
      session.fence();
      for (;;) {
        await look(watcher, session);
        await watcher.next(unsubscribed);
      }
    };
    runtime
      .acrossSessions(
        (session) => withWatcher(session, (watcher) => loop(watcher, session), onEvent),
        unsubscribed,
      )
      .catch((error: unknown) => {
        if (!unsubscribed.cancelled) endWith(subscriber, error);
      });
    return () => unsubscribed.cancel();
  });
}
