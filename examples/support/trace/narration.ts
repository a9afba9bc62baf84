/** Tells a journal in plain words, without the noise. The terminal and the docs' diagrams both show this. */
import type { Request, Write } from '../../../src/core/connection.js';
import type { Diagnostic, RequestMessage, Step } from '../../../src/core/diagnostics.js';
import { nameOf, parentOf } from '../../../src/core/paths.js';
import { essenceOf, isBookkeeping } from '../../../src/trace/essence.js';
import { inLineOrder } from '../../../src/trace/words.js';
import type { Entry } from './journal.js';
import { isContender, shortData, shortPath } from './names.js';
import { isOptional, Znodes } from './znodes.js';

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
const MODES = {
  persistent: '',
  container: '',
  persistentSequential: ' (sequential)',
  ephemeral: ' (ephemeral)',
  ephemeralSequential: ' (ephemeral, sequential)',
};
const REFUSALS: Record<string, string> = {
  BAD_VERSION: 'refused, someone else wrote first (BAD_VERSION)',
  NODE_EXISTS: 'refused, it is there already (NODE_EXISTS)',
  NO_NODE: 'not there',
};
/** That such a call returns is news. Of another, the lines before have said enough. */
const WAITS = /await|^(get|take|work)$/i;

export function narrate(entries: readonly Entry[]): Line[] {
  const narrator = new Narrator(entries);
  return entries.flatMap((entry) => narrator.tell(entry) ?? []);
}

/** Of a refused transaction, the step that failed; of one that makes a primitive, its state and not its empty folders. */
function worthTelling(message: RequestMessage): readonly Step[] {
  const { steps = [message], failedStep = -1 } = message;
  const failed = steps[failedStep];
  if (failed) return [isAboutTurns(failed) ? steps[0]! : failed];
  const state = steps.find(({ operation, path }) => operation === 'create' && nameOf(path!) === '~state');
  return state ? [state] : steps;
}

/** A write makes and deletes this node, and so fails while writers that have met conflicts queue under it. */
const isAboutTurns = ({ path }: Step): boolean => nameOf(path!) === 'turns';

class Narrator {
  readonly #znodes: Znodes;
  /** Watches that were left out, so that their removal is too. */
  readonly #untold = new Set<string>();
  readonly #seen = new Map<string, Set<string>>();
  readonly #held = new Set<string>();

  constructor(entries: readonly Entry[]) {
    this.#znodes = new Znodes(entries);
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
        return line('event', `${this.#owned(message.path, message.client)} ${EVENTS[message.type]}`);
      case 'wait':
        return line('note', 'must wait');
      case 'timeout':
        return line('note', 'runs out of time');
      case 'grant':
      case 'release':
      case 'lost': {
        this.#held[message.is === 'grant' ? 'add' : 'delete'](`${message.client} ${message.path}`);
        const verb = { grant: 'holds', release: 'lets go of', lost: 'has lost' }[message.is];
        const what = { permits: 'its permits', shared: 'the read lock' }[message.mode] ?? 'the lock';
        return line('note', `${verb} ${what}`);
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

  #request(whole: RequestMessage, sent: Request): Line | undefined {
    const message = essenceOf(whole);
    if (!message || this.#isProbe(message)) return undefined;
    const { client, operation } = message;
    const writes: readonly (Request | Write)[] = sent.op === 'multi' ? sent.writes : [sent];
    const dataOf = (step: Step): string => {
      const write = writes.findLast(
        (each) => each.op === step.operation && 'path' in each && each.path === step.path,
      );
      return write && 'data' in write ? shortData(write.data) : '';
    };
    const steps = worthTelling(message);
    return {
      is: 'request',
      client,
      texts: steps.map((step) => this.#asked(step, client, dataOf(step))),
      answer: operation === 'removeWatches' ? undefined : this.#answer(message),
    };
  }

  /** A look for something optional, or a first try that only shows that a folder has yet to be made. */
  #isProbe({
    client,
    operation,
    path = '',
    mode,
    outcome,
    watch,
    steps,
    failedStep = 0,
  }: RequestMessage): boolean {
    const key = `${client} ${path}`;
    if (operation === 'removeWatches') return this.#untold.delete(key);
    if (operation === 'multiRead' || operation === 'check') return true;
    const failed = steps?.[failedStep] ?? { operation, path, mode };
    if (outcome === 'NODE_EXISTS' && failed.mode === 'container') return true;
    if (outcome === 'NO_NODE' && (failed.operation === 'create' || operation === 'getChildren')) return true;
    if (outcome !== 'NO_NODE' || !isOptional(path)) return false;
    if (watch) this.#untold.add(key);
    return true;
  }

  #asked({ operation, path, created, mode, ifVersion, watch }: Step, client: string, data: string): string {
    const node = this.#owned(created ?? path!, client);
    const condition = ifVersion === undefined ? '' : ` if it is still at version ${ifVersion}`;
    switch (operation) {
      case 'create':
        return `create ${shortPath(created ?? path!)}${data && ` = ${data}`}${MODES[mode!]}`;
      case 'setData':
        return `${data ? `set ${node} = ${data}` : `touch ${node}`}${condition}`;
      case 'delete':
        return `delete ${node}${condition}`;
      case 'check':
        return `check that ${node} is still ${ifVersion === undefined ? 'there' : `at version ${ifVersion}`}`;
      case 'getChildren':
        return `${watch ? 'list and watch' : 'list'} ${node}`;
      case 'addWatch':
        return `watch all below ${node}`;
      case 'removeWatches':
        return `stop watching ${node}`;
      case 'exists':
        return `${watch ? 'watch' : 'look for'} ${node}`;
      default:
        if (watch && isContender(path!)) return `watch ${node}${this.#whyWatch(path!, client)}`;
        return `${watch ? 'read and watch' : 'read'} ${node}`;
    }
  }

  /** A waiter in a lock's line watches the node just ahead. In a line that moves fast, it takes two shortcuts. */
  #whyWatch(path: string, client: string): string {
    if (!nameOf(shortPath(path)).startsWith('lock-')) return '';
    if (this.#znodes.ownerOf(path) === client) return ' (its own), so that it need not list again';
    const folder = parentOf(path);
    const line = inLineOrder(
      this.#znodes
        .paths()
        .filter((each) => parentOf(each) === folder)
        .map(nameOf),
    );
    const own = line.findIndex((name) => this.#znodes.ownerOf(`${folder}/${name}`) === client);
    return line[own - 2] === nameOf(path) ? ', two ahead, to get ready in a fast line' : '';
  }

  #answer(message: RequestMessage): string | undefined {
    const { client, operation, path, outcome, children, version, steps, failedStep = -1, watch } = message;
    if (outcome !== 'OK') {
      const failed = steps?.[failedStep];
      if (failed && isAboutTurns(failed)) return 'refused, other writers are taking turns';
      return REFUSALS[outcome] ?? `refused (${outcome})`;
    }
    if (children) {
      const names = inLineOrder(children)
        .filter((name) => !isBookkeeping(`${path}/${name}`))
        .map((name) => this.#owned(`${path}/${name}`, client, true));
      return names.join(', ') || 'no children';
    }
    if (operation === 'getData' || operation === 'exists') {
      if (isContender(path!) && version === 0) return watch ? undefined : 'it is there';
      const value = operation === 'getData' && this.#znodes.valueAt(path!, version!);
      return value ? `${value} at version ${version}` : `version ${version}`;
    }
    const written = (steps ?? [message]).find(
      (step) => step.operation === 'setData' && !isContender(step.path!),
    );
    return (
      written && `${steps ? `${nameOf(shortPath(written.path!))} is ` : ''}now at version ${written.version}`
    );
  }

  /** Says whose node it is, unless it is the client's own. */
  #owned(path: string, client: string, isListed = false): string {
    const owner = this.#znodes.ownerOf(path);
    const name = isListed ? nameOf(shortPath(path)) : shortPath(path);
    if (owner === undefined) return name;
    return owner !== client ? `${name} (${owner}'s)` : isListed ? `${name} (its own)` : name;
  }
}
