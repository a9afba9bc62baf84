/**
 * Turns servers' names into addresses, however slow the look-ups are.
 *
 * Every dial asks anew, since a server may move. But a look-up outlives the attempt that started it, and a dial
 * that gets no prompt answer goes by the last one. All the names are asked for at the first dial, so that there
 * is a last answer when a session has to move to another server.
 */
import dns from 'node:dns';
import { isIP, type LookupFunction } from 'node:net';
import type { Platform } from '../core/platform.js';
import { noop } from '../core/undo.js';
import type { Server } from './connect-string.js';
import { shuffle } from './shuffle.js';

const PROMPT_MS = 100;

type Listener = (error: Error | null, addresses: readonly dns.LookupAddress[]) => void;

export class Resolver {
  readonly #platform: Platform;
  readonly #neverAsked: string[];
  readonly #known = new Map<string, readonly dns.LookupAddress[]>();
  /** The look-ups under way, each with the latest dial to want it. A client dials one server at a time. */
  readonly #pending = new Map<string, Listener>();

  constructor(servers: readonly Server[], platform: Platform) {
    this.#platform = platform;
    this.#neverAsked = servers.map(({ host }) => host).filter((host) => isIP(host) === 0);
  }

  readonly isLookingUp = ({ host }: Server): boolean => this.#pending.has(host) && !this.#known.has(host);

  /**
   * One name may stand for a whole ensemble, so the addresses are shuffled: otherwise a first one that accepts but
   * does not serve would be tried for ever.
   */
  readonly lookup: LookupFunction = (host, options, callback) => {
    const answer: Listener = (error, found) => {
      stopTimer();
      if (this.#pending.get(host) === answer) this.#pending.set(host, noop);
      const addresses = shuffle(found, this.#platform);
      if (options.all) callback(error, addresses);
      else callback(error, addresses[0]?.address ?? '', addresses[0]?.family);
    };
    const known = this.#known.get(host);
    const stopTimer = known ? this.#platform.shortly(PROMPT_MS, () => answer(null, known)) : noop;
    this.#ask(host, options, answer);
    for (const other of this.#neverAsked.splice(0)) if (other !== host) this.#ask(other, options, noop);
  };

  #ask(host: string, options: dns.LookupOptions, listener: Listener): void {
    const isUnderWay = this.#pending.has(host);
    this.#pending.set(host, listener);
    if (isUnderWay) return;
    dns.lookup(host, { ...options, all: true }, (error, found) => {
      const waiting = this.#pending.get(host)!;
      this.#pending.delete(host);
      // Any other error is the name server's failure, and says nothing about the name.
      if (error?.code === 'ENOTFOUND') this.#known.delete(host);
      else if (!error) this.#known.set(host, found);
      const known = this.#known.get(host);
      waiting(known ? null : error, known ?? []);
    });
  }
}
