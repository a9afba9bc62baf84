/** Tells a journal in plain words, without the noise. The terminal and the docs' diagrams both show this. */
import type { Request } from '../../../src/core/connection.js';
import type { Diagnostic, RequestMessage } from '../../../src/core/diagnostics.js';
import { nameOf } from '../../../src/core/paths.js';
import { parseContender } from '../../../src/format/contender-name.js';
import type { Entry } from './journal.js';
import { shortPath } from './names.js';
import { Requests } from './requests.js';
import { Znodes } from './znodes.js';

export interface Line {
  /** A `note` is about the client alone. */
  readonly is: 'output' | 'call' | 'note' | 'request' | 'event';
  readonly client: string;
  /** The steps of a transaction, or else one text. */
  readonly texts: readonly string[];
  /** What the server said, unless that was just yes. */
  readonly answer?: string | undefined;
  /** The znodes after a request. */
  readonly tree?: readonly string[];
}

const EVENTS = {
  NodeCreated: 'was created',
  NodeDeleted: 'was deleted',
  NodeDataChanged: 'has changed',
  NodeChildrenChanged: 'gained or lost a child',
};
/** That such a call returns is news. Of another, the lines before have said enough. */
const WAITS = /await|^(get|take|work)$/i;

export function narrate(entries: readonly Entry[]): Line[] {
  const narrator = new Narrator(entries);
  return entries.flatMap((entry) => narrator.tell(entry) ?? []);
}

class Narrator {
  readonly #znodes: Znodes;
  readonly #requests: Requests;
  readonly #seen = new Map<string, Set<string>>();
  readonly #held = new Set<string>();

  constructor(entries: readonly Entry[]) {
    this.#znodes = new Znodes(entries);
    this.#requests = new Requests(this.#znodes);
  }

  tell(entry: Entry): Line | undefined {
    const { message, sent } = entry;
    if (message.is === 'output') return { is: 'output', client: '', texts: [message.text] };
    const line = message.is === 'request' ? this.#request(message, sent!) : this.#other(message);
    this.#znodes.apply(entry);
    if (message.is === 'call') this.#seen.delete(message.client);
    if (!line || this.#isRepeat(line, sent)) return undefined;
    return line.is === 'request' ? { ...line, tree: this.#znodes.draw() } : line;
  }

  /** Whether it is a read that finds what the call has found already, with no news in between. */
  #isRepeat({ client, texts, answer }: Line, sent: Request | undefined): boolean {
    const seen = this.#seen.get(client) ?? new Set();
    const read = `${texts[0]} ${answer}`;
    if (seen.has(read)) return true;
    this.#seen.set(client, sent && 'watch' in sent ? seen.add(read) : new Set());
    return false;
  }

  #other(message: Diagnostic): Line | undefined {
    const line = (is: Line['is'], text: string): Line => ({ is, client: message.client, texts: [text] });
    switch (message.is) {
      case 'call': {
        const { kind, method, path } = message;
        const again = /^(withLock|lock)$/.test(method) && this.#held.has(`${message.client} ${path}`);
        // A plain call is its request.
        return kind === 'Client'
          ? undefined
          : line(
              'call',
              `${method}(${message.arguments}) on ${kind} ${path}${again ? ', which it holds already' : ''}`,
            );
      }
      case 'return': {
        const { kind, method, outcome, result } = message;
        if (kind === 'Client' || (outcome === 'OK' && result === undefined && !WAITS.test(method)))
          return undefined;
        const end =
          outcome === 'OK' ? `returns${result === undefined ? '' : ` ${result}`}` : `throws ${outcome}`;
        return line('note', `${method} ${end}`);
      }
      case 'event':
        return line('event', `${this.#requests.owned(message.path, message.client)} ${EVENTS[message.type]}`);
      case 'wait':
        return line('note', `must wait${this.#why(message)}`);
      case 'timeout':
        return line('note', 'runs out of time');
      case 'grant':
      case 'release':
      case 'lost': {
        this.#held[message.is === 'grant' ? 'add' : 'delete'](`${message.client} ${message.path}`);
        const verb = { grant: 'holds', release: 'lets go of', lost: 'has lost' }[message.is];
        const what = { permits: 'its permits', shared: 'the read lock' }[message.mode] ?? 'the lock';
        return line('note', `${verb} ${what}${message.is === 'grant' ? this.#why(message) : ''}`);
      }
      case 'session': {
        const nodes = this.#znodes.ephemeralsOf(message.client).map(shortPath);
        if (!['closed', 'expired'].includes(message.state) || nodes.length === 0) return undefined;
        return line('request', `end the session, which deletes ${nodes.join(', ')}`);
      }
      default:
        return undefined;
    }
  }

  #request(message: RequestMessage, sent: Request): Line | undefined {
    const words = this.#requests.tell(message, sent);
    return words && { is: 'request', client: message.client, ...words };
  }

  /** The rule of a line, as it applies to what the client last listed. */
  #why({ is, client, path, mode }: Extract<Diagnostic, { is: 'wait' | 'grant' }>): string {
    if (mode === 'shared') return `: ${is === 'wait' ? 'a' : 'no'} writer is ahead of it`;
    if (mode === 'exclusive') return `: its node is ${is === 'wait' ? 'not ' : ''}the first`;
    const nodes = this.#requests.listings.get(`${client} ${path}`) ?? [];
    const own = nodes.findIndex((node) => this.#znodes.ownerOf(node) === client);
    if (own < 0) return '';
    const permits = nodes.slice(0, own + 1).map((node) => parseContender(nameOf(node))!.claim.permits);
    return `: ${permits.join(' + ')} ${is === 'wait' ? 'would not fit' : 'fits'}`;
  }
}
