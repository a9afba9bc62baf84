import { Observable } from 'rxjs';
import { withoutOwner } from './context.js';

/** Makes a stream's subscribers run with no owner, whoever subscribed and whatever caused the emission. */
export function ownerless<T>(source: Observable<T>): Observable<T> {
  return new Observable((subscriber) =>
    withoutOwner(() =>
      source.subscribe({
        next: (value) => withoutOwner(() => subscriber.next(value)),
        error: (error: unknown) => withoutOwner(() => subscriber.error(error)),
        complete: () => withoutOwner(() => subscriber.complete()),
      }),
    ),
  );
}
