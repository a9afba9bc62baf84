/**
 * One life of a cell, from its creation to its `destroy()`. format/cell.ts has the layout.
 *
 * A new `~state` starts again at version 0, so a stale compare-and-set could succeed on it. Every write
 * therefore also checks that the folder is at version 0, and `destroy()` raises that as it deletes `~state`.
 */
import { failed, valueOf } from '../../client/replies.js';
import type { Session } from '../../client/session.js';
import type { Site } from '../../client/site.js';
import { deleteBranches, deletion, replacement } from '../../client/tree.js';
import type { Write } from '../../core/connection.js';
import { DestroyedError } from '../../core/errors.js';
import type { Reader } from '../../core/reader.js';
import { ANY_VERSION, NO_DATA } from '../../core/znode.js';
import {
  BELL,
  decodeState,
  encodeState,
  folderPath,
  isFolderName,
  isReceiptName,
  isSuccessor,
  statePath,
  type Lingering,
  type Schema,
  type Snapshot,
} from '../../format/cell.js';
import { parseContender } from '../../format/contender-name.js';

/** After this many conflicts `destroy()` settles for a last state that is a few writes old. */
const EXACT_ATTEMPTS = 3;

export function destroyed({ path }: Site, { kind }: Schema): DestroyedError {
  return new DestroyedError(`this ${kind} has been destroyed`, { path });
}

/** Clears away the folders of the incarnations that have ended. */
export async function clearRemains(site: Site, schema: Schema, session: Session): Promise<void> {
  const { runtime, path } = site;
  for (const name of (await session.read('getChildren', path))?.children.filter(isFolderName) ?? []) {
    const folder = `${path}/${name}`;
    const stat = await session.read('exists', folder);
    if (stat?.version)
      await (stat.dataLength > 0
        ? clearLingering(site, schema, session, folder)
        : deleteBranches(runtime, session, [folder]));
  }
}

/** Deletes all of a lingering folder but its waiters' nodes and receipts. The server removes it after the last of those. */
async function clearLingering(site: Site, schema: Schema, session: Session, folder: string): Promise<void> {
  const names = (await session.read('getChildren', folder))?.children ?? [];
  const hasWaiters = names.some((name) => parseContender(name));
  for (const name of names) {
    // A waiter may have yet to learn that its own write went through.
    if (parseContender(name) || (hasWaiters && isReceiptName(name))) continue;
    const path = `${folder}/${name}`;
    if (schema.nodes?.[name] === 'container') await clearLingering(site, schema, session, path);
    else await deleteBranches(site.runtime, session, [path]);
  }
  const reply = await session.request(deletion(folder));
  if (!failed(reply, 'NOT_EMPTY', 'NO_NODE')) valueOf(reply, folder);
}

export class Incarnation<S extends object> {
  readonly site: Site;
  readonly id: string;
  readonly folder: string;
  readonly #statePath: string;
  readonly #bell: string;
  readonly schema: Schema;

  constructor(site: Site, schema: Schema, id: string) {
    this.site = site;
    this.id = id;
    this.folder = folderPath(site.path, id);
    this.#statePath = statePath(site.path);
    this.#bell = schema.bell ?? BELL;
    this.schema = schema;
  }

  async read(reader: Reader, how: 'read' | 'peek' = 'read'): Promise<Snapshot<S>> {
    const stored = await reader[how]('getData', this.#statePath);
    if (!stored || isSuccessor(stored.data, this.id)) throw this.destroyed();
    const snapshot = decodeState<S>(this.site.path, this.schema, stored);
    if (snapshot.id !== this.id) throw this.destroyed();
    return snapshot;
  }

  /** Like `read`, but a reader that watches hears only of the writes that `ring`. */
  async readAtBell(reader: Reader): Promise<Snapshot<S>> {
    const [, snapshot] = await Promise.all([
      reader.read('exists', `${this.folder}/${this.#bell}`),
      this.read(reader, 'peek'),
    ]);
    return snapshot;
  }

  /** The step that wakes those who read at the bell. */
  ring(): Write {
    return { op: 'setData', path: `${this.folder}/${this.#bell}`, data: NO_DATA, version: ANY_VERSION };
  }

  /** The state in which it was destroyed, for as long as that lingers. Its `stat` is the folder's. */
  async readLast(reader: Reader): Promise<Snapshot<S> | undefined> {
    const stored = await reader.peek('getData', this.folder);
    return stored?.data.length ? decodeState<S>(this.site.path, this.schema, stored) : undefined;
  }

  encode(state: S, recent: readonly string[] = []): Buffer {
    return encodeState(this.schema, this.id, state, recent);
  }

  /** The step that fails a multi once this incarnation has ended. */
  isAlive(): Write {
    return { op: 'check', path: this.folder, version: 0 };
  }

  /** Throws if it has ended. So what was read ahead of this was not yet being cleared away. */
  async checkAlive(reader: Reader): Promise<void> {
    if ((await reader.read('exists', this.folder))?.version !== 0) throw this.destroyed();
  }

  /** The steps that replace `base`, and fail the multi if anyone has written since. */
  swap(base: Snapshot<S>, data: Buffer): Write[] {
    return [this.isAlive(), ...replacement(this.#statePath, data, base.stat.version)];
  }

  /** The steps that fail a multi unless `base` is still the state. */
  unchanged(base: Snapshot<S>): Write[] {
    const { version } = base.stat;
    if (version === ANY_VERSION) return this.swap(base, this.encode(base.state));
    return [this.isAlive(), { op: 'check', path: this.#statePath, version }];
  }

  destroyed(): DestroyedError {
    return destroyed(this.site, this.schema);
  }

  /** Ends this incarnation, and clears away what it, or any whose `destroy()` was cut short, has left. */
  async destroy(session: Session): Promise<void> {
    for (let attempt = 1; !(await this.#end(session, attempt <= EXACT_ATTEMPTS));) attempt++;
    await clearRemains(this.site, this.schema, session);
  }

  /** Gives false if the state changed under it. */
  async #end(session: Session, exactly: boolean): Promise<boolean> {
    // A state that cannot be read has nothing to tell anyone.
    const last = await this.read(session).catch(() => undefined);
    const lingers = (last?.state as Lingering | undefined)?.lingers;
    const writes: Write[] = [
      {
        op: 'setData',
        path: this.folder,
        data: lingers ? this.encode(last!.state, last!.recent) : NO_DATA,
        version: 0,
      },
      { ...deletion(this.#statePath), version: lingers && exactly ? last!.stat.version : ANY_VERSION },
    ];
    const ring = this.schema.nodes?.[this.#bell] ? [this.ring()] : [];
    let reply = await session.request({ op: 'multi', writes: [...writes, ...ring] });
    // Someone has deleted the bell.
    if (!reply.ok && reply.step === writes.length) reply = await session.request({ op: 'multi', writes });
    if (!reply.ok && reply.code === 'BAD_VERSION' && reply.step === 1) return false;
    // Either of these means that it is destroyed already.
    if (!failed(reply, 'BAD_VERSION', 'NO_NODE')) valueOf(reply, this.site.path);
    return true;
  }
}
