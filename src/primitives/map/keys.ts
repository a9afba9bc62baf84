/** One object's way to single keys. A client's calls on one key take effect in the order in which they were made. */
import type { Guard } from '../../client/guard.js';
import { perClient } from '../../client/runtime.js';
import type { Site } from '../../client/site.js';
import { calling, type Wait } from '../../client/wait.js';
import { MAP, SURE_ENTRIES, type StoredEntry } from '../../format/map.js';
import { toNodeName } from '../../format/node-name.js';
import { Cell } from '../../synchronizer/cell/cell.js';
import { Combiner, type Change } from '../../synchronizer/cell/combiner.js';
import { guarded } from '../../synchronizer/cell/guarded.js';
import { admitted } from './backlog.js';
import { EntryNode, type MapLife, type Slot } from './entry-node.js';

/** Gives what is to stand in place of an entry, which may be that entry. It must be pure. */
export type Decide = (before: StoredEntry | undefined) => StoredEntry | undefined;

export interface Decided {
  readonly before: StoredEntry | undefined;
  readonly after: StoredEntry | undefined;
}

/** It gets no node if there is no map. */
type Start<T> = (node: EntryNode | undefined) => Promise<T>;

/** By map and key, the last call that is waiting for its object to find the map. It gives whether there is one. */
const arriving = perClient<Promise<boolean>>();

export function mapIsFull({ path }: Site): RangeError {
  return new RangeError(
    `${path}: the map is full: it holds ${SURE_ENTRIES} entries, and refuses new keys not far above that; remove some, or spread the keys over several maps`,
  );
}

/** Applies `decide` exactly once. */
export function change(
  node: EntryNode,
  decide: Decide,
  wait: Wait,
  guards: readonly Guard[],
): Promise<Decided> {
  const step: Change<Slot, Decided, unknown> = (slot) => {
    const result = { before: slot.entry, after: decide(slot.entry) };
    if (result.after === result.before) return { result };
    if (slot.isFull) throw mapIsFull(node.site);
    return { result, state: { ...slot, entry: result.after } };
  };
  return wait.outcome(Combiner.of(node).submit(guards.reduce(guarded<Slot, Decided, unknown>, step), wait));
}

export class Keys {
  readonly site: Site;
  readonly cell: Cell<object>;
  #map: MapLife | undefined;

  constructor(site: Site) {
    this.site = site;
    this.cell = new Cell(site, MAP, { initial: {}, onlyWritesCreate: true });
  }

  get(key: string): Promise<StoredEntry | undefined> {
    return calling(this.site, (wait) =>
      this.#enter(key, wait, false, async (node) => node && read(node, 'get', wait)),
    );
  }

  /** Like `get`, in one read, for a caller who goes on to write if the key is absent. */
  glance(key: string, wait: Wait, guard: Guard | undefined): Promise<StoredEntry | undefined> {
    return this.#enter(key, wait, true, (node) => read(node!, 'glance', wait), guard);
  }

  update(key: string, decide: Decide, guards: readonly Guard[]): Promise<Decided> {
    return calling(this.site, (wait) =>
      this.#enter(key, wait, true, (node) => change(node!, decide, wait, guards), guards[0]),
    );
  }

  #enter<T>(key: string, wait: Wait, mayCreate: boolean, start: Start<T>, guard?: Guard): Promise<T> {
    return admitted(this.site.runtime, wait, () => this.#begin(key, wait, mayCreate, start, guard));
  }

  /** Calls `start` once this object has looked for the map, and the client's earlier calls on the key have started. */
  async #begin<T>(key: string, wait: Wait, mayCreate: boolean, start: Start<T>, guard?: Guard): Promise<T> {
    const name = toNodeName(key);
    const table = arriving(this.site.runtime);
    const place = `${this.site.path}/${name}`;
    const earlier = table.get(place);
    if (this.#map && !earlier) return start(new EntryNode(this.#map, name));
    const arrive = async (): Promise<{ done: Promise<T> }> => {
      const [found, exists] = await Promise.all([
        this.cell.find(wait, mayCreate, guard),
        earlier && wait.read(earlier),
      ]);
      // An earlier call may have created it since this one looked.
      const map = found ?? (exists ? await this.cell.find(wait) : undefined);
      this.#map ??= map;
      return { done: start(map && new EntryNode(map, name)) };
    };
    const started = arrive();
    const own: Promise<boolean> = Promise.allSettled([started]).then(async () => {
      const exists = (await earlier) || this.#map !== undefined;
      if (table.get(place) === own) table.delete(place);
      return exists;
    });
    table.set(place, own);
    return (await started).done;
  }
}

/** Among the client's writes to the key it takes its place in their batch, and reads by itself only if that fails. */
function read(node: EntryNode, how: 'get' | 'glance', wait: Wait): Promise<StoredEntry | undefined> {
  const alone = (): Promise<StoredEntry | undefined> => wait.query((session) => node[how](session));
  if (!Combiner.isBusy(node)) return alone();
  return wait.read(Combiner.of(node).submit(({ entry }) => ({ result: entry }), wait)).catch(alone);
}
