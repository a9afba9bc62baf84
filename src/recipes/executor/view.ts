/** The nodes of an executor as one pass over a batch sees them: what has been read, under what the batch would write. */
import type { Session } from '../../client/session.js';
import type { Write } from '../../core/connection.js';
import { nameOf, parentOf } from '../../core/paths.js';
import type { Undo } from '../../core/undo.js';
import type { Snapshot } from '../../format/cell.js';
import type { Ledger } from '../../format/executor.js';
import type { Pass } from '../../synchronizer/cell/combiner.js';

/** Thrown to abandon a move until `read` is done. It is no `Error`, since a stack would cost more than the move. */
export class Unread {
  readonly read: () => Promise<unknown>;

  constructor(read: () => Promise<unknown>) {
    this.read = read;
  }
}

/** What has been read since one state was. */
class Known {
  readonly nodes = new Map<string, Buffer | null>();
  readonly listings: Map<string, Set<string>>;
  isPrepared = false;
  readonly #reads = new Map<string, Promise<unknown>>();

  constructor(listings: Map<string, Set<string>> = new Map()) {
    this.listings = listings;
  }

  /** Many moves of a batch may ask for one thing. */
  share(key: string, read: () => Promise<unknown>): Promise<unknown> {
    if (!this.#reads.has(key))
      this.#reads.set(
        key,
        read().finally(() => this.#reads.delete(key)),
      );
    return this.#reads.get(key)!;
  }
}

const known = new WeakMap<Ledger, Known>();
const views = new WeakMap<Pass<Ledger>, View>();

export class View {
  readonly base: Snapshot<Ledger>;
  readonly #session: Session;
  readonly #known: Known;
  /** By folder and name. `null` is a deletion. */
  readonly #written = new Map<string, Map<string, Buffer | null>>();
  #undos: Undo[] = [];

  private constructor({ base }: Pass<Ledger>, session: Session) {
    this.base = base;
    this.#session = session;
    this.#known = known.get(base.state) ?? new Known();
    known.set(base.state, this.#known);
  }

  static of(pass: Pass<Ledger>, session: Session): View {
    if (!views.has(pass)) views.set(pass, new View(pass, session));
    return views.get(pass)!;
  }

  read(paths: readonly string[]): (Buffer | null)[] {
    const { nodes } = this.#known;
    const found = paths.map((path) => {
      const own = this.#own(path);
      return own === undefined ? nodes.get(path) : own;
    });
    const missing = paths.filter((_, i) => found[i] === undefined);
    if (missing.length === 0) return found as (Buffer | null)[];
    const read = async (path: string): Promise<unknown> =>
      nodes.set(path, (await this.#session.read('getData', path))?.data ?? null);
    throw new Unread(() => Promise.all(missing.map((path) => this.#known.share(path, () => read(path)))));
  }

  list(folder: string): string[] {
    const names = new Set(this.#stored(folder));
    for (const [name, data] of this.#written.get(folder) ?? []) names[data ? 'add' : 'delete'](name);
    return [...names].sort();
  }

  lists(folder: string, name: string): boolean {
    const own = this.#written.get(folder)?.get(name);
    return own === undefined ? this.#stored(folder).has(name) : own !== null;
  }

  /** Has `prepare` run once for this base before a move goes on. */
  once(prepare: () => Promise<void>): void {
    const state = this.#known;
    if (!state.isPrepared)
      throw new Unread(() => state.share('', () => prepare().then(() => (state.isPrepared = true))));
  }

  write(write: Write): void {
    const [folder, name] = [parentOf(write.path), nameOf(write.path)];
    const children = this.#written.get(folder) ?? new Map<string, Buffer | null>();
    const before = children.get(name);
    this.#written.set(folder, children.set(name, 'data' in write ? write.data : null));
    this.#undos.push(() => (before === undefined ? children.delete(name) : children.set(name, before)));
  }

  /** If `move` throws, the moves behind it see none of its writes. */
  atomically<R>(move: () => R): R {
    this.#undos = [];
    try {
      return move();
    } catch (error) {
      for (const undo of this.#undos.reverse()) undo();
      throw error;
    }
  }

  /** Call it for each move that has been committed, in order. If the next batch starts from `state`, it lists nothing again. */
  committed(writes: readonly Write[], state: Ledger): void {
    const { listings } = this.#known;
    for (const { op, path } of writes) {
      if (op !== 'check') listings.get(parentOf(path))?.[op === 'delete' ? 'delete' : 'add'](nameOf(path));
      if (op === 'delete') listings.delete(path);
    }
    known.set(state, new Known(listings));
  }

  #stored(folder: string): ReadonlySet<string> {
    const { listings } = this.#known;
    // A folder that this batch has made, or deleted, has nothing from before.
    const stored = this.#own(folder) === undefined ? listings.get(folder) : new Set<string>();
    if (stored) return stored;
    const read = async (): Promise<unknown> =>
      listings.set(folder, new Set((await this.#session.read('getChildren', folder))?.children));
    throw new Unread(() => this.#known.share(`${folder}/`, read));
  }

  #own(path: string): Buffer | null | undefined {
    return this.#written.get(parentOf(path))?.get(nameOf(path));
  }
}
