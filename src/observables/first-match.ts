import { filter, take, type Observable } from 'rxjs';
import type { Wait } from '../client/wait.js';

/** Waits for a stream's first value that passes the test. Closing the client rejects it, through `wait`. */
export function firstMatch<T>(values: Observable<T>, test: (value: T) => boolean, wait: Wait): Promise<T> {
  return new Promise((resolve, reject) => {
    wait.throwIfCancelled();
    const subscription = values.pipe(filter(test), take(1)).subscribe({ next: resolve, error: reject });
    subscription.add(
      wait.onCancel((reason) => {
        reject(reason);
        subscription.unsubscribe();
      }),
    );
  });
}
