/** The tree of znodes and its watches, worked out from the clients' requests. Reading the real one would disturb them. */
import type { RequestMessage, Step } from '../../../src/core/diagnostics.js';
import { nameOf, parentOf } from '../../../src/core/paths.js';
import { isBookkeeping, isOptional } from '../../../src/trace/essence.js';
import { inLineOrder } from '../../../src/trace/words.js';
import type { Entry } from './journal.js';
import { isContender, shortData, shortPath } from './names.js';

interface Znode {
  /** The client with whose session it goes. */
  readonly owner: string | undefined;
  /** By version. */
  readonly values: string[];
}

interface Watch {
  readonly client: string;
  readonly path: string;
  readonly kind: NonNullable<Step['watch']>;
  readonly isForCreation: boolean;
  readonly arrival: number;
}

/** A map spreads its nodes over folders that are mostly empty. */
const BUCKET = /\/~.*\/[\da-f]{2}$/;

export class Znodes {
  readonly #nodes = new Map<string, Znode>();
  /** Deleted nodes too, since a reply may tell of one. */
  readonly #known = new Map<string, Znode>();
  #watches: Watch[] = [];

  /** It knows every value beforehand: a read may see a write that was sent a moment after it. */
  constructor(entries: readonly Entry[]) {
    for (const entry of entries) this.apply(entry);
    this.#nodes.clear();
    this.#watches = [];
  }

  paths(): string[] {
    return [...this.#nodes.keys()];
  }

  ownerOf(path: string): string | undefined {
    return this.#known.get(path)?.owner;
  }

  valueAt(path: string, version: number): string | undefined {
    return (this.#nodes.get(path)?.values[version] ?? this.#known.get(path)?.values[version]) || undefined;
  }

  ephemeralsOf(client: string): string[] {
    return this.paths().filter((path) => this.#nodes.get(path)!.owner === client);
  }

  apply(entry: Entry): void {
    const { message, arrival = Infinity } = entry;
    if (message.is === 'request') this.#applyRequest(message, entry);
    if (message.is === 'event') {
      const { client, type, path } = message;
      const kinds = { NodeChildrenChanged: ['children'], NodeDeleted: ['data', 'children'] }[
        type as string
      ] ?? ['data'];
      this.#unwatch(
        client,
        (watch) => watch.path === path && kinds.includes(watch.kind) && watch.arrival < arrival,
      );
      if (type === 'NodeDeleted' && isContender(path)) this.#nodes.delete(path);
    }
    if (message.is === 'session' && (message.state === 'closed' || message.state === 'expired')) {
      for (const path of this.ephemeralsOf(message.client)) this.#nodes.delete(path);
      this.#unwatch(message.client, () => true);
    }
  }

  /** One line for each node. */
  draw(): string[] {
    const awaited = this.#watches.filter(({ isForCreation }) => isForCreation).map(({ path }) => path);
    const all = [...new Set([...this.paths(), ...awaited.filter((path) => !isOptional(path))])];
    const childrenOf = (parent: string): string[] =>
      inLineOrder(all.filter((path) => parentOf(path) === parent).map(nameOf))
        .map((name) => `${parent}/${name}`)
        .filter((path) => !BUCKET.test(path) || childrenOf(path).length > 0);
    const rows: [string, string][] = [];
    const visit = (path: string, label: string, indent: string): void => {
      rows.push([label, this.#describe(path)]);
      const children = childrenOf(path);
      for (const child of children) {
        const [branch, below] = child === children.at(-1) ? ['└─ ', '   '] : ['├─ ', '│  '];
        visit(child, indent + branch + nameOf(shortPath(child)), indent + below);
      }
    };
    for (const top of all.filter((path) => !all.includes(parentOf(path))).sort())
      visit(top, shortPath(top), '');
    const width = Math.max(...rows.map(([label]) => label.length));
    return rows.map(([label, about]) => `${label.padEnd(width)}  ${about}`.trimEnd());
  }

  #describe(path: string): string {
    const node = this.#nodes.get(path);
    const version = (node?.values.length ?? 1) - 1;
    const watchers = (kind: Watch['kind'], what: string): string => {
      const names = this.#watches
        .filter((each) => each.path === path && each.kind === kind)
        .map(({ client }) => client);
      return names.length === 0
        ? ''
        : `<- ${names.sort().join(', ')} ${names.length > 1 ? 'watch' : 'watches'} ${what}`;
    };
    const parts = [
      node ? node.owner && `${node.owner}'s` : '(absent)',
      node?.values[version] && `= ${node.values[version]}`,
      (version > 0 || node?.values[version]) && `(version ${version})`,
      watchers('data', 'it'),
      watchers('children', 'its children'),
      watchers('tree', 'all below it'),
    ];
    return parts.filter(Boolean).join(' ');
  }

  #applyRequest(message: RequestMessage, { sent, arrival = 0 }: Entry): void {
    const { client, operation, path, watch, outcome } = message;
    const isForCreation = operation === 'exists' && outcome === 'NO_NODE';
    if (watch && (outcome === 'OK' || isForCreation || operation === 'removeWatches')) {
      this.#unwatch(client, (each) => each.path === path && (each.kind === watch || watch === 'any'));
      if (operation !== 'removeWatches')
        this.#watches.push({ client, path: path!, kind: watch, isForCreation, arrival });
    }
    if (outcome !== 'OK') return;
    const writes = sent?.op === 'multi' ? sent.writes : [sent!];
    for (const [index, step] of (message.steps ?? [message]).entries()) {
      const write = writes[index];
      if (step.path === undefined || isBookkeeping(step.path)) continue;
      if (write?.op === 'create') {
        const owner = write.mode.startsWith('ephemeral') ? client : undefined;
        const node = { owner, values: [shortData(write.data)] };
        this.#nodes.set(step.created!, node);
        this.#known.set(step.created!, {
          owner,
          values: this.#known.get(step.created!)?.values ?? [...node.values],
        });
      } else if (write?.op === 'setData') {
        for (const node of [this.#nodes.get(step.path), this.#known.get(step.path)])
          if (node) node.values[step.version!] = shortData(write.data);
      } else if (write?.op === 'delete') this.#nodes.delete(step.path);
    }
  }

  #unwatch(client: string, matches: (watch: Watch) => boolean): void {
    this.#watches = this.#watches.filter((watch) => watch.client !== client || !matches(watch));
  }
}
