import type { Reply, Request } from '../../core/connection.js';
import type { Platform } from '../../core/platform.js';

interface Entry {
  readonly request: Request;
  readonly wasSent: boolean;
  readonly resolve: (reply: Reply<unknown>) => void;
  next: Entry | undefined;
}

/** Requests that await their outcome, which they get strictly in the order of the calls. */
export class PendingRequests {
  readonly #onSettled: (request: Request, reply: Reply<unknown>) => void;
  readonly #platform: Platform;
  #first: Entry | undefined;
  #last: Entry | undefined;

  constructor(platform: Platform, onSettled: (request: Request, reply: Reply<unknown>) => void) {
    this.#platform = platform;
    this.#onSettled = onSettled;
  }

  /** One that was not sent fails after those ahead of it, and on a timer, so that retrying starves nothing. */
  add(request: Request, wasSent: boolean): Promise<Reply<unknown>> {
    return new Promise((resolve) => {
      const entry: Entry = { request, wasSent, resolve, next: undefined };
      if (this.#last) this.#last.next = entry;
      else this.#first = entry;
      this.#last = entry;
      if (!wasSent) this.#platform.shortly(0, () => this.#refuseUnsent());
    });
  }

  answerOldest(reply: Reply<unknown>): void {
    this.#refuseUnsent();
    this.#settle(reply);
    this.#refuseUnsent();
  }

  failAll(): void {
    while (this.#first) this.answerOldest({ ok: false, code: 'CONNECTION_LOSS' });
  }

  #refuseUnsent(): void {
    while (this.#first?.wasSent === false) this.#settle({ ok: false, code: 'NOT_SENT' });
  }

  #settle(reply: Reply<unknown>): void {
    const entry = this.#first;
    if (entry === undefined) return;
    this.#first = entry.next;
    if (this.#first === undefined) this.#last = undefined;
    this.#onSettled(entry.request, reply);
    entry.resolve(reply);
  }
}
