import { expect } from 'vitest';
import { AtomicLong, Mutex, OutcomeUnknownError } from 'zookeeper-concurrent';
import type { Scenario } from './stage.js';

/** Repeats a write whose outcome is unknown, unless it turns out to have happened. */
async function settled(write: () => Promise<unknown>, hasHappened: () => Promise<unknown>): Promise<void> {
  try {
    await write();
  } catch (error) {
    if (!(error instanceof OutcomeUnknownError)) throw error;
    if (!(await hasHappened())) await write();
  }
}

export const znodes: Record<string, Scenario> = {
  async 'guarded writes and transactions'({ path, observer, each }) {
    const [zk] = each((client) => client);
    const [tree, counter] = [`${path}/tree`, new AtomicLong(zk, `${path}/counter`, 0)];
    const node = `${tree}/a/b`;
    await new Mutex(zk, `${path}/lock`).withLock(async (ifHeld) => {
      await settled(
        () => zk.setData(node, 'set', { create: true, ifHeld }),
        () => zk.exists(node),
      );
      await settled(
        () =>
          zk.transaction(
            [
              { op: 'create', path: `${node}/`, mode: 'persistentSequential' },
              { op: 'setData', path: node, data: 'changed' },
            ],
            { ifHeld },
          ),
        async () => (await zk.getChildren(node)).length,
      );
      expect(await observer.getData(node)).toMatchObject({
        data: Buffer.from('changed'),
        stat: { numChildren: 1 },
      });
      expect([await counter.incrementAndGet({ ifHeld }), await counter.addAndGet(2, { ifHeld })]).toEqual([
        1n,
        3n,
      ]);
      await settled(
        () => zk.delete(tree, { recursive: true, ifHeld }),
        async () => !(await zk.exists(tree)),
      );
    });
    expect(await observer.exists(tree)).toBeNull();
    await counter.destroy();
  },
};
