// Two locks made of nothing but `create` and a watch. Each resolves, once it is held, to the node to delete.
import { first, firstValueFrom } from 'rxjs';
import { watchData, ZooKeeperError, type Client } from 'zookeeper-concurrent';

export type HandMadeLock = (zk: Client, onWake: () => void) => Promise<string>;

/** Reads a node with a watch, and sleeps until that fires. If the node has gone already, it does not sleep. */
async function sleepOn(zk: Client, path: string, onWake: () => void): Promise<void> {
  const changes = watchData(zk, path).pipe(
    first((node, index) => {
      if (index > 0) onWake();
      return index > 0 || node === null;
    }),
  );
  await firstValueFrom(changes);
}

/** Whoever creates the node holds the lock. The rest all watch it, all wake when it goes, and all but one lose again. */
export const herd: HandMadeLock = async (zk, onWake) => {
  for (;;) {
    try {
      return await zk.create('/lock/holder', '', { mode: 'ephemeral' });
    } catch (error) {
      if (!(error instanceof ZooKeeperError && error.code === 'NODE_EXISTS')) throw error;
    }
    await sleepOn(zk, '/lock/holder', onWake);
  }
};

/** Each takes a numbered node, and the lowest holds the lock. The rest each watch the node just ahead. */
export const line: HandMadeLock = async (zk, onWake) => {
  const own = await zk.create('/lock/ticket-', '', { mode: 'ephemeralSequential' });
  for (;;) {
    const tickets = (await zk.getChildren('/lock')).map((name) => `/lock/${name}`).sort();
    const ahead = tickets.findLast((ticket) => ticket < own);
    if (!ahead) return own;
    // The one ahead may be a waiter that dies, so waking does not yet mean holding.
    await sleepOn(zk, ahead, onWake);
  }
};
