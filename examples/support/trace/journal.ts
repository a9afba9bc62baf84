/**
 * What the clients of this process did, in order. It listens inside the library, and so sees the data that the
 * public channels leave out.
 */
import type { Request } from '../../../src/core/connection.js';
import { listen, type Diagnostic } from '../../../src/core/diagnostics.js';
import type { Platform } from '../../../src/core/platform.js';
import { JANITOR } from '../ensemble.js';

export interface Entry {
  message: Diagnostic | { readonly is: 'output'; readonly text: string };
  /** A request as it was sent, with its data. */
  readonly sent?: Request | undefined;
  /** When a reply or an event reached its client, as a count. */
  arrival?: number;
}

export class Journal implements Disposable {
  /** A request stands where it was sent, and so ahead of the events that it causes. Its reply takes its place. */
  readonly entries: Entry[] = [];
  readonly #stop: () => void;

  constructor(accepts: (platform: Platform) => boolean = () => true) {
    const unanswered = new Map<number, Entry>();
    let arrivals = 0;
    this.#stop = listen((message, { platform, sent }) => {
      if (message.client === JANITOR || !accepts(platform)) return;
      if (message.is === 'request') {
        Object.assign(unanswered.get(message.requestId) ?? {}, { message, arrival: ++arrivals });
        unanswered.delete(message.requestId);
        return;
      }
      const entry: Entry = { message, sent };
      this.entries.push(entry);
      if (message.is === 'send') unanswered.set(message.requestId, entry);
      // An event is published at once, and a reply that came just ahead of it a microtask later.
      if (message.is === 'event') void Promise.resolve().then(() => (entry.arrival = ++arrivals));
    });
  }

  /** Notes a line that the program prints. */
  output(text: string): void {
    this.entries.push({ message: { is: 'output', text } });
  }

  [Symbol.dispose](): void {
    this.#stop();
  }
}
