/** Trees, and other streams on their roots, come and go while the nodes change. Those that stay end on the truth. */
import { dirname } from 'node:path/posix';
import { map, type Observable } from 'rxjs';
import { watchChildren, watchData, watchTree, ZooKeeperError, type NodeData } from 'zookeeper-concurrent';
import type { Actor } from '../../history/actor.js';
import type { Dice } from '../../../src/testing/explore/dice.js';
import type { Stage } from '../stage.js';

type Tree = ReadonlyMap<string, NodeData>;

/** A stream, and what it should show of the whole tree. */
type View = [stream: Observable<unknown>, expected: (truth: Tree) => unknown];

const summary = (node: NodeData | null | undefined) => node && `${node.stat.mzxid}`;
const branch = (tree: Tree, root: string) =>
  [...tree]
    .filter(([path]) => `${path}/`.startsWith(`${root}/`))
    .map(([path, { stat }]) => `${path} ${stat.mzxid} ${stat.pzxid}`)
    .toSorted();

function treeView(actor: Actor, root: string): View {
  const newest = new Map<string, NodeData>();
  let previous: Tree = new Map();
  const check = (tree: Tree) => {
    for (const [path, node] of tree) {
      const { mzxid = -1n, czxid } = newest.get(path)?.stat ?? {};
      actor.insist(node.stat.mzxid >= mzxid, 'trees', `${path} went back in time`);
      actor.insist(
        previous.has(path) || node.stat.czxid !== czxid,
        'trees',
        `${path} came back from the dead`,
      );
      actor.insist(path === root || tree.has(dirname(path)), 'trees', `${path} has no parent`);
      newest.set(path, node);
    }
    previous = tree;
    return branch(tree, root);
  };
  return [watchTree(actor.client, root).pipe(map(check)), (truth) => branch(truth, root)];
}

function dataView({ client }: Actor, path: string): View {
  return [watchData(client, path).pipe(map(summary)), (truth) => summary(truth.get(path) ?? null)];
}

function childrenView({ client }: Actor, parent: string): View {
  const names = (truth: Tree) =>
    [...truth.keys()].filter((path) => dirname(path) === parent).map((path) => path.slice(parent.length + 1));
  return [watchChildren(client, parent), names];
}

export async function trees(stage: Stage, dice: Dice): Promise<void> {
  const { path, world } = stage;
  /** Sorted, so parents come first. */
  const nodes = ['', '/a', '/a/a', '/a/b', '/b'].map((node) => path + node);
  const attempt = (actor: Actor, what: string, call: () => Promise<unknown>) =>
    actor.call(path, { op: 'other', what }, async () => {
      await call().catch((error: unknown) => {
        if (!(error instanceof ZooKeeperError)) throw error;
      });
    });
  const write = async () => {
    for (let left = dice.between(3, 15); left > 0; left--) {
      const [actor, node] = [await stage.anyone(), dice.pick(nodes)];
      const what = dice.pick(['create', 'create', 'setData', 'delete'] as const);
      const { client } = actor;
      await attempt(actor, `${what} ${node}`, () =>
        what === 'delete' ? client.delete(node) : client[what](node, ''),
      );
      if (dice.chance(0.3)) await stage.pause();
    }
  };

  const stayers: { agrees(truth: Tree): boolean; leave(): void }[] = [];
  const watch = async () => {
    await stage.pause();
    const actor = await stage.anyone();
    const view = dice.pick([treeView, treeView, dataView, childrenView]);
    const [stream, expected] = view(actor, dice.pick(nodes.slice(0, 2)));
    let latest: string | undefined;
    const subscription = stream.subscribe({
      next: (value) => (latest = JSON.stringify(value)),
      error: (error) => actor.insist(false, 'trees', `a stream failed: ${error}`),
    });
    const leave = () => subscription.unsubscribe();
    if (dice.chance(0.4)) return stage.pause().then(leave);
    stayers.push({
      agrees: (truth) => subscription.closed || latest === JSON.stringify(expected(truth)),
      leave,
    });
  };

  await Promise.all([stage.several(1, 3, write), stage.several(4, 12, watch)]);
  // A write whose outcome is unknown may land late, so the truth is read until the streams agree with it.
  for (let looks = 1; ; looks++) {
    const [reader, truth] = [await stage.anyone(), new Map<string, NodeData>()];
    const outcome = await attempt(reader, 'read', async () => {
      const found = await Promise.all(nodes.map((node) => reader.client.getData(node)));
      for (const [i, node] of found.entries()) if (node) truth.set(nodes[i]!, node);
    });
    if (outcome === 'ok' && stayers.every((stayer) => stayer.agrees(truth))) break;
    await world.sleep(20 * looks);
  }
  for (const stayer of stayers) stayer.leave();
  world.atTheEnd(async (auditor) => {
    for (const node of nodes.toReversed()) await attempt(auditor, 'clear', () => auditor.client.delete(node));
  });
}
