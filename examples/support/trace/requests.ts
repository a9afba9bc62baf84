/** A request and its answer, in plain words. */
import type { Request, Write } from '../../../src/core/connection.js';
import type { RequestMessage, Step } from '../../../src/core/diagnostics.js';
import { nameOf, parentOf } from '../../../src/core/paths.js';
import { essenceOf, isBookkeeping, isProbe } from '../../../src/trace/essence.js';
import { inLineOrder } from '../../../src/trace/words.js';
import { isContender, shortData, shortPath } from './names.js';
import type { Znodes } from './znodes.js';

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

export class Requests {
  /** The nodes that a client last saw in a folder, by its name and that folder's short path. */
  readonly listings = new Map<string, string[]>();
  readonly #znodes: Znodes;
  /** Watches that were left out, so that their removal is too. */
  readonly #untold = new Set<string>();

  constructor(znodes: Znodes) {
    this.#znodes = znodes;
  }

  tell(whole: RequestMessage, sent: Request): { texts: string[]; answer: string | undefined } | undefined {
    const message = essenceOf(whole);
    if (!message || this.#isNoise(message)) return undefined;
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
      texts: steps.map((step) => this.#asked(step, client, dataOf(step))),
      answer: operation === 'removeWatches' ? undefined : this.#answer(message),
    };
  }

  #isNoise(message: RequestMessage): boolean {
    const { client, operation, path, watch } = message;
    if (operation === 'removeWatches') return this.#untold.delete(`${client} ${path}`);
    if (!isProbe(message)) return operation === 'multiRead' || operation === 'check';
    if (watch) this.#untold.add(`${client} ${path}`);
    return true;
  }

  #asked({ operation, path, created, mode, ifVersion, watch }: Step, client: string, data: string): string {
    const node = this.owned(created ?? path!, client);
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
      this.listings.set(
        `${client} ${shortPath(path!)}`,
        inLineOrder(children).map((name) => `${path}/${name}`),
      );
      const names = inLineOrder(children)
        .filter((name) => !isBookkeeping(`${path}/${name}`))
        .map((name) => this.owned(`${path}/${name}`, client, true));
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
  owned(path: string, client: string, isListed = false): string {
    const owner = this.#znodes.ownerOf(path);
    const name = isListed ? nameOf(shortPath(path)) : shortPath(path);
    if (owner === undefined) return name;
    return owner !== client ? `${name} (${owner}'s)` : isListed ? `${name} (its own)` : name;
  }
}
