import { expect } from 'vitest';
import { ReentrantLock, watchChildren, watchData, watchTree } from 'zookeeper-concurrent';
import { record } from '../../support/recording.js';
import { until } from '../../support/world.js';
import type { Scenario } from './stage.js';

export const trees: Record<string, Scenario> = {
  async 'a watched tree, beside other watches on its root'({ path, observer, each }) {
    const [a, b] = each((zk) => zk);
    // The ancestors that a primitive makes are containers, and so vanish.
    await using _folder = await new ReentrantLock(observer, path).lock();
    const root = await observer.create(`${path}/tree`, '0');
    await observer.create(`${root}/old`, '0');
    using data = record(watchData(a, root));
    using children = record(watchChildren(a, root));
    await Promise.all([data.started(), children.started()]);
    using ours = record(watchTree(a, root));
    using theirs = record(watchTree(b, root));
    const untilShown = (...texts: string[]) =>
      until(() =>
        [ours, theirs].every(({ latest }) => {
          const tree = latest();
          return tree && Array.from(tree.values(), (node) => node.data).join() === texts.join();
        }),
      );

    await untilShown('0', '0');
    await observer.create(`${root}/new`, '1');
    await observer.setData(root, '2');
    await observer.delete(`${root}/old`);
    await untilShown('2', '1');
    await until(() => String(data.latest()?.data) === '2' && children.latest()?.join() === 'new');
    const versions = ours.values.map((tree) => tree.get(root)!.version);
    expect(versions).toEqual(versions.toSorted((x, y) => x - y));

    ours.stop();
    await observer.delete(`${root}/new`);
    await observer.delete(root);
    await until(
      () => data.latest() === null && children.latest()?.length === 0 && theirs.latest()?.size === 0,
    );
  },
};
