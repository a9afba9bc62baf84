/** Where a map keeps things, for tests that look at its nodes or need keys that share a bucket. */
import { ConcurrentMap, toNodeName, type Client } from 'zookeeper-concurrent';
import { encodeEntry, entryPath } from '../../src/format/map.js';
import { untilInLine } from './waiting.js';
import type { World } from './world.js';

export async function folderOf(zk: Client, path: string): Promise<string> {
  return `${path}/~${JSON.parse(String((await zk.getData(`${path}/~state`))!.data)).id}`;
}

export const nodeOf = async (zk: Client, path: string, key: string) =>
  entryPath(await folderOf(zk, path), toNodeName(key));

/** Stores the keys from 0 up, each with its number, much faster than `put` would. */
export async function fill(zk: Client, path: string, size: number): Promise<void> {
  const folder = await folderOf(zk, path);
  const creation = (value: number) => {
    const key = String(value);
    return { op: 'create', path: entryPath(folder, key), data: encodeEntry({ key, value }, []) } as const;
  };
  for (let from = 0; from < size; from += 1000)
    await zk.transaction(Array.from({ length: Math.min(1000, size - from) }, (_, i) => creation(from + i)));
}

export { neighboursOf } from './map-neighbours.js';

/** Waits until this many clients compute a key or wait to. */
export const untilComputing = async (zk: Client, path: string, key: string, clients: number) =>
  untilInLine(zk, `${await folderOf(zk, path)}/computing-${toNodeName(key)}`, clients);

/** Every node at or below a path. */
export async function nodesAt(zk: Client, path: string): Promise<string[]> {
  const names = await zk.getChildren(path).catch((error) => {
    if (error.code !== 'NO_NODE') throw error;
  });
  if (!names) return [];
  return [path, ...(await Promise.all(names.map((name) => nodesAt(zk, `${path}/${name}`)))).flat()].sort();
}

/** A new map, and an object that has used it for each of some clients. */
export async function sharedMap<V = any>(world: World, count: number, options = {}) {
  const clients = await world.clients(count, options);
  const path = world.path();
  const maps = clients.map((zk) => new ConcurrentMap<V>(zk, path));
  for (const map of maps) await map.remove('absent');
  return { clients, path, maps };
}
