/** Keeps the latest messages of some clients, to be read afterwards. It makes no text until then. */
import { listen, type CallMessage, type Diagnostic } from '../core/diagnostics.js';
import type { Platform } from '../core/platform.js';
import type { Undo } from '../core/undo.js';
import { essenceOf, isProbe, withoutIds } from './essence.js';
import { callInWords, inWords, oneLine } from './words.js';

const KEPT = 4000;

interface Entry {
  readonly atMs: number;
  message: Diagnostic | { readonly is: 'note'; readonly client: string; readonly text: string };
}

export class TraceRecorder {
  /** Stops recording. What it has can still be read. */
  readonly stop: Undo;
  readonly #now: () => number;
  readonly #entries: Entry[] = [];
  readonly #unanswered = new Map<number, Entry>();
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

  /** The calls that have not settled, oldest first. */
  pending(): { client: string; atMs: number; text: string }[] {
    return Array.from(this.#calls.values(), ({ atMs, call }) => ({
      client: oneLine(call.client),
      atMs,
      text: oneLine(callInWords(call)),
    }));
  }

  /** The last lines. A request stands where it was sent, ahead of all that it caused, and has its reply beside it. */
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
    if ('heartbeat' in message && message.heartbeat) return;
    if (message.is === 'request') {
      const sent = this.#unanswered.get(message.requestId);
      if (sent) sent.message = message;
      this.#unanswered.delete(message.requestId);
      return;
    }
    // One that is cut off for an hour tries to connect all that time, and the session's state says as much.
    if (message.is === 'retry') return;
    const entry = this.#add(message);
    if (message.is === 'send') this.#unanswered.set(message.requestId, entry);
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
  if (message.is !== 'send' && message.is !== 'request') return inWords(message);
  if (message.is === 'request' && isProbe(message)) return undefined;
  const essence = essenceOf(message);
  return essence && `  ${withoutIds(inWords(essence))}${message.is === 'send' ? ' -> no reply yet' : ''}`;
}
