/**
 * One life of a cell, from its creation to its `destroy()`.
 *
 *     <path>/~state      the state, as a record that also names the incarnation
 *     <path>/~<uuid>     the incarnation's own folder: receipts, and whatever else the primitive stores
 *
 * A new `~state` starts again at version 0, so a stale compare-and-set could succeed on it. Every write
 * therefore also checks that the folder is at version 0, and `destroy()` raises that as it deletes `~state`.
 */
import { failed, valueOf, type Reader } from '../../client/replies.js';
import type { Session } from '../../client/session.js';
import { creation, deleteBranch, deletion, ensureFolder } from '../../client/tree.js';
import type { Site } from '../../client/wait.js';
import type { Write } from '../../core/connection.js';
import { parseContender } from '../../format/contender-name.js';
import { DestroyedError, MismatchError } from '../../core/errors.js';
import { decodeRecord, encodeRecord, parseRecord, type Fields } from '../../format/record.js';
import { NO_DATA, type Stat } from '../../core/znode.js';
import { STATE_NODE } from '../../format/line.js';

/** What a primitive keeps in its cell. */
export interface Schema<S extends object> {
  readonly kind: string;
  readonly initial: S;
  /** Whether stored fields have the shape of `S`. */
  isValid(fields: Fields): boolean;
  /** Compares the stored state with what this object was made for, and throws if they clash. */
  check?(stored: S): void;
  /** Folders to create inside the incarnation's own. */
  readonly folders?: readonly string[];
}

export interface Snapshot<S> {
  readonly state: S;
  readonly stat: Stat;
  /** The ids of the last few writes, newest last. */
  readonly recent: readonly string[];
}

const UUID = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/;

function decode<S extends object>(
  path: string,
  schema: Schema<S>,
  data: Buffer,
): { id: string; recent: string[]; state: S } {
  const isValid = (fields: Fields): boolean =>
    typeof fields.id === 'string' &&
    UUID.test(fields.id) &&
    Array.isArray(fields.recent) &&
    schema.isValid(fields);
  const { id, recent, ...state } = decodeRecord(path, data, schema.kind, isValid);
  return { id: id as string, recent: recent as string[], state: state as S };
}

export class Incarnation<S extends object> {
  readonly site: Site;
  readonly id: string;
  readonly folder: string;
  readonly #statePath: string;
  readonly #schema: Schema<S>;

  private constructor(site: Site, schema: Schema<S>, id: string) {
    this.site = site;
    this.id = id;
    this.folder = `${site.path}/~${id}`;
    this.#statePath = `${site.path}/${STATE_NODE}`;
    this.#schema = schema;
  }

  /** Finds the current incarnation, or creates one. */
  static async attach<S extends object>(
    site: Site,
    schema: Schema<S>,
    session: Session,
  ): Promise<[Incarnation<S>, S]> {
    for (;;) {
      session.sync();
      const stored = await session.read('getData', `${site.path}/${STATE_NODE}`);
      if (stored) {
        const { id, state } = decode(site.path, schema, stored.data);
        return [new Incarnation(site, schema, id), state];
      }
      const created = new Incarnation(site, schema, crypto.randomUUID());
      if (await created.#create(session)) return [created, schema.initial];
    }
  }

  async read(reader: Reader): Promise<Snapshot<S>> {
    const stored = await reader.read('getData', this.#statePath);
    // A later incarnation may be of any kind, and is none of our business.
    if (!stored || (!stored.data.includes(this.id) && UUID.test(String(parseRecord(stored.data)?.id)))) {
      throw this.destroyed();
    }
    const { id, state, recent } = decode(this.site.path, this.#schema, stored.data);
    if (id !== this.id) throw this.destroyed();
    return { state, recent, stat: stored.stat };
  }

  /** The steps that replace `base`, and fail the multi if anyone has written since. */
  swap(base: Snapshot<S>, state: S, recent: readonly string[] = []): Write[] {
    const data = this.#encode(state, recent);
    return [this.#isAlive(), { op: 'setData', path: this.#statePath, data, version: base.stat.version }];
  }

  /** The steps that fail a multi unless `base` is still the state. */
  unchanged(base: Snapshot<S>): Write[] {
    return [this.#isAlive(), { op: 'check', path: this.#statePath, version: base.stat.version }];
  }

  destroyed(): DestroyedError {
    return new DestroyedError(`this ${this.#schema.kind} has been destroyed`, { path: this.site.path });
  }

  /** Ends this incarnation, and clears away what it, or any whose `destroy()` was cut short, has left. */
  async destroy(session: Session): Promise<void> {
    const { path } = this.site;
    const writes: Write[] = [
      { op: 'setData', path: this.folder, data: NO_DATA, version: 0 },
      deletion(this.#statePath),
    ];
    const reply = await session.request({ op: 'multi', writes });
    // Either of these means that it is destroyed already.
    if (!failed(reply, 'BAD_VERSION') && !failed(reply, 'NO_NODE')) valueOf(reply, path);
    for (const name of (await session.read('getChildren', path))?.children ?? []) {
      if (!name.startsWith('~') || !UUID.test(name.slice(1))) continue;
      if ((await session.read('exists', `${path}/${name}`))?.version)
        await deleteBranch(session, `${path}/${name}`);
    }
  }

  /** Gives false if someone else got there first, or the path had yet to be made. */
  async #create(session: Session): Promise<boolean> {
    const { runtime, path } = this.site;
    const { kind, initial, folders = [] } = this.#schema;
    const listing = await session.read('getChildren', path);
    if (!listing) await ensureFolder(this.site, session, path);
    for (const name of listing?.children ?? []) {
      const family = parseContender(name)?.claim.family ?? kind;
      if (family !== kind) throw new MismatchError(`expected a ${kind}, but found a ${family}`, { path });
    }
    const writes = [
      creation(runtime, this.#statePath, 'persistent', this.#encode(initial, [])),
      creation(runtime, this.folder, 'persistent'),
      ...folders.map((name) => creation(runtime, `${this.folder}/${name}`, 'persistent')),
    ];
    const reply = await session.request({ op: 'multi', writes });
    if (failed(reply, 'NODE_EXISTS') || failed(reply, 'NO_NODE')) return false;
    valueOf(reply, path);
    return true;
  }

  #isAlive(): Write {
    return { op: 'check', path: this.folder, version: 0 };
  }

  #encode(state: S, recent: readonly string[]): Buffer {
    return encodeRecord(this.#schema.kind, { ...state, id: this.id, recent });
  }
}
