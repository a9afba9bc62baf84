/** Keeps the latest messages of some clients, to be read afterwards. It makes no text until then. */
import type { Reply, Request } from '../core/connection.js';
import { listen, type CallMessage, type Diagnostic } from '../core/diagnostics.js';
import type { Platform } from '../core/platform.js';
import type { Undo } from '../core/undo.js';
import { essenceOf, isProbe, withoutIds } from './essence.js';
import { servedMessageOf } from './requests.js';
import { callInWords, inWords, oneLine, sentInWords } from './words.js';

const KEPT = 4000;
/** The outcomes that do not come from a server's carrying out the request. */
const UNSERVED = new Set(['CONNECTION_LOSS', 'SESSION_EXPIRED', 'THROTTLED']);

interface Entry {
  readonly atMs: number;
  readonly message:
    | Diagnostic
    | { readonly is: 'note'; readonly client: string; readonly text: string }
    | {
        readonly is: 'served';
        readonly client: string;
        readonly request: Request;
        readonly reply: Reply<unknown>;
      };
}

export class TraceRecorder {
  /** Stops recording. What it has can still be read. */
  readonly stop: Undo;
  readonly #now: () => number;
  readonly #entries: Entry[] = [];
  readonly #calls = new Map<number, { readonly atMs: number; readonly call: CallMessage }>();
  #hasDropped = false;

  /** It hears the clients of the platforms that it `accepts`, and the calls of objects that are made from now on. */
  constructor(accepts: (platform: Platform) => boolean, now: () => number) {
    this.#now = now;
    this.stop = listen((message, { platform }) => {
      if (accepts(platform)) this.#record(message);
    });
  }

  /** Adds a line of the caller's own. */
  note(client: string, text: string): void {
    this.#add({ is: 'note', client, text });
  }

  /** Adds a request as a server carries it out, so that each answer follows from the lines above it. */
  served(client: string, request: Request, reply: Reply<unknown>): void {
    this.#add({ is: 'served', client, request, reply });
  }

  /** The calls that have not settled, oldest first. */
  pending(): { client: string; atMs: number; text: string }[] {
    return Array.from(this.#calls.values(), ({ atMs, call }) => ({
      client: oneLine(call.client),
      atMs,
      text: oneLine(callInWords(call)),
    }));
  }

  /** The last lines. */
  format(mostLines: number = 80, untilMs: number = Infinity): string {
    const lines = this.#entries.flatMap(({ atMs, message }) => {
      const text = atMs > untilMs ? undefined : textOf(message);
      return text === undefined ? [] : { time: atMs.toFixed(1), client: oneLine(message.client), text };
    });
    const shown = lines.slice(Math.max(0, lines.length - mostLines));
    const widthOf = (column: 'time' | 'client'): number =>
      Math.max(...shown.map((line) => line[column].length));
    const [times, clients] = [widthOf('time'), widthOf('client')];
    const rows = shown.map(
      ({ time, client, text }) => `${time.padStart(times)} ms  ${client.padEnd(clients)}  ${oneLine(text)}`,
    );
    const earlier = lines.length - shown.length;
    if (earlier > 0 || this.#hasDropped)
      rows.unshift(`… ${this.#hasDropped ? 'over ' : ''}${earlier} earlier lines`);
    return rows.join('\n');
  }

  #record(message: Diagnostic): void {
    if (message.is === 'send') return;
    if (message.is === 'request' && !UNSERVED.has(message.outcome)) return;
    if (message.is === 'request' && message.heartbeat) return;
    // One that is cut off for an hour tries to connect all that time, and the session's state says as much.
    if (message.is === 'retry') return;
    const entry = this.#add(message);
    if (message.is === 'call') this.#calls.set(message.callId, { atMs: entry.atMs, call: message });
    if (message.is === 'return') this.#calls.delete(message.callId);
  }

  #add(message: Entry['message']): Entry {
    const entry = { atMs: this.#now(), message };
    if (this.#entries.push(entry) > 2 * KEPT) {
      this.#entries.splice(0, KEPT);
      this.#hasDropped = true;
    }
    return entry;
  }
}

function textOf(message: Entry['message']): string | undefined {
  if (message.is === 'note') return message.text;
  if (message.is === 'event') return `  ${withoutIds(inWords(message))}`;
  if (message.is === 'request') {
    const essence = essenceOf(message);
    return essence && `  gets ${message.outcome} for ${withoutIds(sentInWords(essence))}`;
  }
  if (message.is !== 'served') return inWords(message);
  const served = servedMessageOf(message.client, message.request, message.reply);
  const essence = isProbe(served) ? undefined : essenceOf(served);
  return essence && `  ${withoutIds(inWords({ is: 'request', ...essence }))}`;
}
