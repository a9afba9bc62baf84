import { filter, take, type Observable } from 'rxjs';
import type { Cancellation } from '../core/cancellation.js';

/** Waits for a stream's first value that passes the test. Closing the client rejects it, through `stop`. */
export function firstMatch<T>(
  values: Observable<T>,
  test: (value: T) => boolean,
  stop: Cancellation,
): Promise<T> {
  return new Promise((resolve, reject) => {
    stop.throwIfCancelled();
    const subscription = values.pipe(filter(test), take(1)).subscribe({ next: resolve, error: reject });
    subscription.add(
      stop.onCancel((reason) => {
        reject(reason);
        subscription.unsubscribe();
      }),
    );
  });
}
