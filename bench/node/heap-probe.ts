/** Answers `PROBE COUNT ADDRESS ROOT` with the heap's size at the probe's checkpoints. Needs `--expose-gc`. */
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { firstValueFrom } from 'rxjs';
import { connect, ReentrantLock, TimeUnit, watchData, type Client } from 'zookeeper-concurrent';
import { MemoryEnsemble } from 'zookeeper-concurrent/testing';
import { times } from '../statistics.js';
import { answer, type Commands } from './commands.js';

type Probe = (count: number, address: string, root: string) => Promise<number[]>;

/** Lets background clean-up, and the reaping of empty containers, finish. */
const SETTLE_MS = 500;
const CYCLES_AT_ONCE = 100;

async function heap(): Promise<number> {
  await sleep(SETTLE_MS);
  gc!();
  gc!();
  return process.memoryUsage().heapUsed;
}

/** A tenth of the work comes first, so that compiled code is not taken for a leak. */
async function around(
  client: Client,
  count: number,
  work: (index: number) => Promise<void>,
): Promise<number[]> {
  const batch = async (size: number, first: number): Promise<void> => {
    await Promise.all(times(size, (index) => work(first + index)));
    await sleep(SETTLE_MS);
    // Answered after all the clean-up requests that were sent before it.
    await client.exists('/');
  };
  await batch(count / 10, count);
  const before = await heap();
  await batch(count, 0);
  return [before, await heap()];
}

async function cycle(lock: ReentrantLock): Promise<void> {
  await (await lock.lock()).release();
}

function waitingIn(wait: (lock: ReentrantLock) => Promise<unknown>): Probe {
  return async (count, address, root) => {
    const lock = new ReentrantLock(await connect(address), root);
    await wait(lock);
    const hold = await lock.lock();
    const before = await heap();
    const waiters = times(count, () => wait(lock));
    const during = await heap();
    await Promise.all([hold.release(), ...waiters]);
    return [before, during];
  };
}

const probes: Record<string, Probe> = {
  waiters: waitingIn((lock) => lock.lock().then((hold) => hold.release())),
  scopedWaiters: waitingIn((lock) => lock.withLock(() => undefined)),

  async subscriptions(count, address, root) {
    const client = await connect(address);
    return around(client, count, async (index) => {
      await client.create(`${root}/${index}`);
      assert.notEqual(await firstValueFrom(watchData(client, `${root}/${index}`)), null);
    });
  },

  async timeouts(count, address, root) {
    await new ReentrantLock(await connect(address), root).lock();
    const client = await connect(address);
    const lock = new ReentrantLock(client, root);
    return around(client, count, async () =>
      assert.equal(await lock.tryLock(20, TimeUnit.MILLISECONDS), false),
    );
  },

  async cycles(count) {
    const client = await new MemoryEnsemble().connect();
    const heaps: number[] = [];
    let next = 0;
    for (let fifth = 1; fifth <= 5; fifth++) {
      const work = async (): Promise<void> => {
        while (next < (count * fifth) / 5) await cycle(new ReentrantLock(client, `/locks/${next++}`));
      };
      await Promise.all(times(CYCLES_AT_ONCE, work));
      heaps.push(await heap());
    }
    return heaps;
  },
};

const commands: Commands = {};
for (const [name, probe] of Object.entries(probes)) {
  commands[name] = async (count, address, root) => ({ heaps: await probe(Number(count), address, root) });
}
await answer(commands);
