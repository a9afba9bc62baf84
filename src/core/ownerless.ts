import { Observable } from 'rxjs';
import { callersContext, detached } from './context.js';

/** Makes each subscriber run in the async context that it subscribed in, less the owner, whatever caused the emission. */
export function ownerless<T>(source: Observable<T>): Observable<T> {
  return new Observable((subscriber) => {
    const run = callersContext();
    return detached(() =>
      source.subscribe({
        next: (value) => run(() => subscriber.next(value)),
        error: (error: unknown) => run(() => subscriber.error(error)),
        complete: () => run(() => subscriber.complete()),
      }),
    );
  });
}
