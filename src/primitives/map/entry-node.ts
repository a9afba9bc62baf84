/**
 * One key's node, as a register: the cell's combiner and committer write it, in order and exactly once.
 *
 * Safety: an entry that is removed and made again starts again at version 0, so a version alone does not show that
 * it is still the node that was read. Every removal therefore raises its bucket's version, and a write checks that
 * this is what it was before the read. If it is not, some other key may be the reason. The writer then reads behind
 * a pin, an ephemeral child that goes when the node does, and checks that instead. So other keys delay it once at most.
 */
import { failed } from '../../client/replies.js';
import type { Session } from '../../client/session.js';
import type { Site } from '../../client/site.js';
import { creation, deletion, removeLitter, replacement } from '../../client/tree.js';
import { applied, DROPPED, UNKNOWN, type Outcome } from '../../client/write-once.js';
import type { Write } from '../../core/connection.js';
import { MismatchError } from '../../core/errors.js';
import { parentOf } from '../../core/paths.js';
import type { Reader } from '../../core/reader.js';
import { ANY_VERSION, NO_DATA, type Stat } from '../../core/znode.js';
import {
  decodeEntry,
  encodeEntry,
  encodeRemoval,
  entryPath,
  keyTurnsPath,
  MAX_BUCKET_ENTRIES,
  pinPath,
  recentIn,
  type StoredEntry,
} from '../../format/map.js';
import type { Incarnation } from '../../synchronizer/cell/incarnation.js';
import { fitted, type Basis, type Register, type Swap } from '../../synchronizer/cell/register.js';
import { attemptsOf } from './backlog.js';

/** One life of a map. */
export type MapLife = Incarnation<object>;

/** A key's place in the map. */
export interface Slot {
  readonly entry: StoredEntry | undefined;
  /** It is empty, and its bucket takes no more. */
  readonly isFull: boolean;
}

interface Seen extends Basis<Slot> {
  readonly node: Pick<Stat, 'version' | 'dataLength'> | undefined;
  /** As it was before the node was read. */
  readonly bucket: Stat;
  /** The paths of the node's pins, which a removal must delete. */
  readonly pins: readonly string[];
}

export class EntryNode implements Register<Slot, Seen> {
  readonly site: Site;
  /** The node's path. */
  readonly key: string;
  readonly folder: string;
  readonly turns: string;
  readonly #map: MapLife;
  readonly #bucket: string;
  #needsPin = false;
  #pin: { readonly session: Session; readonly path: string } | undefined;

  constructor(map: MapLife, name: string) {
    this.site = map.site;
    this.folder = map.folder;
    this.key = entryPath(map.folder, name);
    this.turns = keyTurnsPath(map.folder, name);
    this.#map = map;
    this.#bucket = parentOf(this.key);
  }

  /** One read. It may show an entry that a `destroy()` has yet to clear away, or miss one that it has. */
  async glance(reader: Reader): Promise<StoredEntry | undefined> {
    const found = await reader.read('getData', this.key);
    return found ? decodeEntry(this.key, found.data).entry : undefined;
  }

  async get(reader: Reader): Promise<StoredEntry | undefined> {
    return (await Promise.all([this.glance(reader), this.#map.checkAlive(reader)]))[0];
  }

  async read(session: Session): Promise<Seen> {
    const [, bucket, found] = await Promise.all([
      this.#needsPin && this.#setPin(session),
      session.read('exists', this.#bucket),
      session.read('getData', this.key),
    ]);
    if (!bucket) {
      await this.#map.checkAlive(session);
      throw new MismatchError('a part of the map is missing; destroy() it', { path: this.#bucket });
    }
    const { entry, recent = [] } = found ? decodeEntry(this.key, found.data) : {};
    const own = this.#pin ? [this.#pin.path] : [];
    const listing =
      (found?.stat.numChildren ?? 0) > own.length && (await session.read('getChildren', this.key));
    const pins = listing ? listing.children.map((name) => `${this.key}/${name}`) : own;
    return { state: slotOf(entry, bucket), recent, node: found?.stat, bucket, pins };
  }

  async confirm(session: Session): Promise<Seen> {
    return (await Promise.all([this.read(session), this.#map.checkAlive(session)]))[0];
  }

  swap({ node, bucket, pins }: Seen, { entry }: Slot, recent: string[], isFrugal: boolean): Swap<Seen> {
    const { key: path, site } = this;
    const pin = this.#pin?.path;
    const others = pins.filter((each) => each !== pin);
    const isSameNode: Write = pin
      ? deletion(pin)
      : { op: 'check', path: this.#bucket, version: bucket.version };
    const encode = (): Buffer => (entry ? encodeEntry(entry, recent) : encodeRemoval(recent));
    const data = isFrugal ? fitted(encode, recent, (entry ? node : bucket)?.dataLength ?? 0) : encode();
    const writes = [this.#map.isAlive()];
    if (!node) writes.push(creation(site.runtime, path, 'persistent', entry ? data : NO_DATA));
    else if (entry) writes.push(...replacement(path, data, node.version), isSameNode);
    else writes.push({ op: 'check', path, version: node.version }, isSameNode, ...others.map(deletion));
    if (!entry) {
      const note = isFrugal && data.length > bucket.dataLength ? Buffer.alloc(bucket.dataLength, ' ') : data;
      writes.push(deletion(path), { op: 'setData', path: this.#bucket, data: note, version: ANY_VERSION });
    }
    return {
      writes,
      applied: (results) => {
        this.#pin = undefined;
        this.#needsPin = false;
        const stat = results.findLast((result) => result.stat)?.stat;
        if (!entry)
          return { state: slotOf(entry, stat!), recent: [], node: undefined, bucket: stat!, pins: [] };
        const written = node ? stat! : { version: 0, dataLength: data.length };
        return { state: slotOf(entry, bucket), recent, node: written, bucket, pins: others };
      },
      excuses: (write) => write === isSameNode && !this.#needsPin && (this.#needsPin = true),
    };
  }

  /** The entry is read first, so that the bucket shows it if it has gone since. */
  async trace(now: Session, base: Seen, id: string): Promise<Outcome<undefined>> {
    const [found, bucket] = await Promise.all([
      now.read('getData', this.key),
      now.read('getData', this.#bucket),
      this.#map.checkAlive(now),
    ]);
    const recent = recentIn(found?.data);
    const listed = [...recent, ...recentIn(bucket?.data)];
    if (listed.includes(id)) return applied(undefined);
    // Whatever lists the write before ours would list ours too.
    if (base.node) return listed.includes(base.recent.at(-1)) ? DROPPED : UNKNOWN;
    const listsAll = !found || found.stat.version >>> 0 < recent.length;
    return listsAll && bucket?.stat.version === base.bucket.version ? DROPPED : UNKNOWN;
  }

  destroyed(): Error {
    return this.#map.destroyed();
  }

  pace(attempt: () => Promise<void>): Promise<void> {
    return attemptsOf(this.site.runtime).add(attempt);
  }

  tidy(): void {
    if (this.#pin) removeLitter(this.#pin.session, this.#pin.path);
    this.#pin = undefined;
  }

  /** Sent before it returns. If the server refuses, as at a quota, the write goes by the bucket again. */
  async #setPin(session: Session): Promise<void> {
    this.tidy();
    const path = pinPath(this.key, session.platform.uuid().slice(-12));
    const reply = await session.request(creation(this.site.runtime, path, 'ephemeral'));
    if (reply.ok || failed(reply, 'NODE_EXISTS')) this.#pin = { session, path };
  }
}

function slotOf(entry: StoredEntry | undefined, bucket: Stat): Slot {
  return { entry, isFull: !entry && bucket.numChildren >= MAX_BUCKET_ENTRIES };
}
