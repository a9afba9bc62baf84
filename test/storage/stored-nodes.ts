/** A tree as a list of nodes: taking one down from a `MemoryServer`, and building one on any server. */
import type { Client, CreateMode } from 'zookeeper-concurrent';
import type { Create } from '../../src/core/connection.js';
import { notesOf, withNotes } from '../../src/format/contender-name.js';
import type { MemoryServer } from '../../src/testing/memory/server.js';

export interface StoredNode {
  readonly path: string;
  readonly mode: CreateMode;
  readonly data: string;
  /** Given unless it is 0, or only counts a cell's writes or the readings of the clock. */
  readonly version?: number;
  /** How many children it has ever had, given where a barrier counts by that. */
  readonly created?: number;
}

const UUIDS = /[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}/g;

/** Gives every random id one that depends only on where it first appears, and forgets the process and a cell's recent writes. */
function withoutChance(nodes: StoredNode[]): StoredNode[] {
  const key = ({ path }: StoredNode) => path.replace(UUIDS, '');
  const ids = new Map<string, string>();
  const text = JSON.stringify(nodes.toSorted((a, b) => (key(a) < key(b) ? -1 : 1)))
    .replace(UUIDS, (id) => {
      const plain = `00000000-0000-4000-8000-${String(ids.size).padStart(12, '0')}`;
      if (!ids.has(id)) ids.set(id, withNotes(plain, notesOf(`_c_${id}-waiter-0000000000`)));
      return ids.get(id)!;
    })
    .replace(/(?<=recent\\":\[)[^\]]+/g, '\\"0123456789ab\\"')
    .replace(/(?<=host\\":\\")[^\\]*/g, 'web-1')
    .replace(/(?<=(pid|heldMs|afterMs)\\":)\d+/g, '1')
    .replace(/(?<=advancer-|advancer\\":\\")[\da-f]{12}/g, '0123456789ab')
    .replace(/(?<=since\\":)\d+/g, '1')
    .replace(/(?<=(endedAt|last)\\":|\[)\d{13}/g, '1700000000000')
    .replace(/(?<=sweepAt\\":)\d+/g, '4855760000000')
    .replace(/(?<!\d)0[1-9]\d{12}(?=\.)/g, '01700000000000')
    .replace(/(?<=workers\/|running\\":\{\\"|\.[\w-]{22}\.)[\da-f]{12}/g, '0123456789ab')
    .replace(/(?<=joinedAt\\":)\d+/g, '1')
    .replace(/(?<=joined\\":\\")\d+/g, '1');
  return JSON.parse(text);
}

/** Notes each node's mode, which no read gives, from now on. Gives the function that lists the tree. */
export function recordTree(server: MemoryServer): (zk: Client, root: string) => Promise<StoredNode[]> {
  const creates: Create[] = [];
  server.observe((activity) => {
    if (activity.kind !== 'served' || !activity.reply.ok) return;
    const { request } = activity;
    const steps = request.op === 'multi' ? request.writes : [request];
    creates.push(...steps.filter((step) => step.op === 'create'));
  });
  const modeOf = (path: string) =>
    creates.findLast((each) => each.path === (each.mode.endsWith('Sequential') ? path.slice(0, -10) : path))!
      .mode;
  return async (zk, root) => {
    const paths = server.paths().filter((path) => path.startsWith(root) && !path.includes('/receipt-'));
    const nodes = paths.map(async (path) => {
      const { data, version, stat } = (await zk.getData(path))!;
      return {
        path,
        mode: modeOf(path),
        data: data.toString(),
        ...(version > 0 && !/\/(~state|dial)$/.test(path) && { version }),
        // How often a notice is rewritten depends on the order of timers.
        ...(data.includes('heldMs') && { version: 1 }),
        ...(path.endsWith('/arrivals') && { created: (stat.cversion + stat.numChildren) / 2 }),
      };
    });
    return withoutChance(await Promise.all(nodes));
  };
}

/** Builds the tree with plain writes. Its ephemeral nodes belong to `zk`. */
export async function buildTree(zk: Client, nodes: readonly StoredNode[]): Promise<void> {
  const created = new Map<string, number>();
  const create = async (path: string, data: string, mode: CreateMode) => {
    await zk.create(path, data, { mode });
    const parent = path.slice(0, path.lastIndexOf('/'));
    created.set(parent, (created.get(parent) ?? 0) + 1);
  };
  for (const { path, mode, data, version = 0 } of nodes) {
    await create(path, data, mode === 'ephemeralSequential' ? 'ephemeral' : mode);
    for (let i = 0; i < version; i++) await zk.setData(path, data);
  }
  // Each counter is then wound on to where it stood.
  const windOn = async (parent: string, count: number) => {
    while ((created.get(parent) ?? 0) < count) {
      await create(`${parent}/filler`, '', 'ephemeral');
      await zk.delete(`${parent}/filler`);
    }
  };
  for (const { path, mode, created: count = 0 } of nodes) {
    await windOn(path, count);
    if (mode === 'ephemeralSequential')
      await windOn(path.slice(0, path.lastIndexOf('/')), Number(path.slice(-10)) + 1);
  }
}
