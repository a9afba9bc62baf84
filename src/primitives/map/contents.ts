/** The map as a whole. None of this is atomic. Each read ends by checking that the map is not being cleared away. */
import { isDeepStrictEqual } from 'node:util';
import { concatMap, defer, type Observable } from 'rxjs';
import type { Guard } from '../../client/guard.js';
import { SessionEnded } from '../../client/replies.js';
import type { Session } from '../../client/session.js';
import { batchesOf, deletion } from '../../client/tree.js';
import type { Wait } from '../../client/wait.js';
import type { Write } from '../../core/connection.js';
import { HoldLostError } from '../../core/errors.js';
import { nameOf } from '../../core/paths.js';
import type { Reader } from '../../core/reader.js';
import { ANY_VERSION, NO_DATA } from '../../core/znode.js';
import {
  bucketPaths,
  countEntries,
  decodeEntry,
  entriesPath,
  isEntryPath,
  keyOf,
  type StoredEntry,
} from '../../format/map.js';
import { Snapshots } from '../../observables/snapshots.js';
import { treeChanges } from '../../observables/tree-changes.js';
import { EntryNode, type MapLife } from './entry-node.js';
import { change } from './keys.js';

/** Enough to fill a distant link, and few enough that the client's other requests do not queue for long. */
const READS_AT_ONCE = 256;

export async function readSize(map: MapLife, reader: Reader): Promise<number> {
  return (await Promise.all([countEntries(map.folder, reader), map.checkAlive(reader)]))[0];
}

/** Only a long key's node is read. */
export async function readKeys(map: MapLife, reader: Reader, wait: Wait): Promise<string[]> {
  const listed = (await list(map, reader)).flat().map((path) => ({ path, key: keyOf(nameOf(path)) }));
  const long = listed.flatMap(({ path, key }) => (key === undefined ? path : []));
  const read = await readNodes(map, reader, wait, long, ({ key }) => key);
  return listed.flatMap(({ key }) => key ?? []).concat(read);
}

export async function readEntries<T>(
  map: MapLife,
  reader: Reader,
  wait: Wait,
  load: (entry: StoredEntry) => T,
): Promise<T[]> {
  return readNodes(map, reader, wait, (await list(map, reader)).flat(), load);
}

/**
 * Deletes in batches, which raise their bucket's version as any removal does. A batch that does not go through,
 * whatever the reason, is left to the entries' own writers.
 */
export async function clear(map: MapLife, wait: Wait, guards: readonly Guard[]): Promise<void> {
  let hasBegun = false;
  const clearBucket = async (session: Session, bucket: string): Promise<void> => {
    for (const batch of batchesOf(map.site.runtime, (await listBucket(bucket, session)).map(deletion))) {
      wait.throwIfLeft();
      if (session.ended.cancelled) throw new SessionEnded();
      const raise: Write = { op: 'setData', path: bucket, data: NO_DATA, version: ANY_VERSION };
      const writes = [map.isAlive(), ...guards.flatMap((guard) => guard.checks()), raise, ...batch];
      const reply = await session.send({ op: 'multi', writes });
      hasBegun ||= reply.ok || reply.code === 'CONNECTION_LOSS';
      if (!reply.ok) await all(batch.map(({ path }) => remove(path)));
    }
  };
  const remove = async (path: string): Promise<void> => {
    await change(new EntryNode(map, nameOf(path)), () => undefined, wait, guards);
    hasBegun = true;
  };
  try {
    await wait.repeating(async (session) => {
      session.fence();
      await all(bucketPaths(map.folder).map((bucket) => clearBucket(session, bucket)));
      await map.checkAlive(session);
    });
  } catch (cause) {
    if (!hasBegun || !(cause instanceof HoldLostError)) throw cause;
    const message = 'the hold in ifHeld ended during clear(), which may have removed some entries before';
    throw new HoldLostError(message, { path: map.site.path, cause });
  }
}

/** The entries, and then again after each change to one. */
export function watchEntries<V>(
  map: MapLife,
  load: (entry: StoredEntry) => V,
): Observable<ReadonlyMap<string, V>> {
  const root = entriesPath(map.folder);
  return defer(() => {
    const snapshots = new Snapshots<V>();
    let isFirst = true;
    return treeChanges(map.site.runtime, root).pipe(
      concatMap((changes) => {
        const top = changes.find(({ path }) => path === root);
        if ((top || isFirst) && top?.after?.stat.version !== 0) throw map.destroyed();
        let hasChanged = isFirst;
        isFirst = false;
        for (const { path, ...nodes } of changes.filter((each) => isEntryPath(map.folder, each.path))) {
          const [before, after] = [nodes.before, nodes.after].map(
            (node) => node && decodeEntry(path, node.data).entry,
          );
          if (isDeepStrictEqual(before, after)) continue;
          if (after) snapshots.set(after.key, load(after));
          else snapshots.delete(before!.key);
          hasChanged = true;
        }
        return hasChanged ? [snapshots.take()] : [];
      }),
    );
  });
}

function list(map: MapLife, reader: Reader): Promise<string[][]> {
  return Promise.all(bucketPaths(map.folder).map((bucket) => listBucket(bucket, reader)));
}

async function listBucket(bucket: string, reader: Reader): Promise<string[]> {
  return (await reader.read('getChildren', bucket))?.children.map((name) => `${bucket}/${name}`) ?? [];
}

/** It leaves out those that have gone since they were listed. */
async function readNodes<T>(
  map: MapLife,
  reader: Reader,
  wait: Wait,
  paths: readonly string[],
  load: (entry: StoredEntry) => T,
): Promise<T[]> {
  const loaded: T[] = [];
  for (let from = 0; from < paths.length; from += READS_AT_ONCE) {
    wait.throwIfLeft();
    const some = paths.slice(from, from + READS_AT_ONCE);
    const nodes = await Promise.all(some.map((path) => reader.read('getData', path)));
    for (const [i, node] of nodes.entries())
      if (node) loaded.push(load(decodeEntry(some[i]!, node.data).entry));
  }
  await map.checkAlive(reader);
  return loaded;
}

/** Like `Promise.all`, but nothing is still being written when it rejects. */
async function all(parts: readonly Promise<void>[]): Promise<void> {
  await Promise.allSettled(parts);
  await Promise.all(parts);
}
