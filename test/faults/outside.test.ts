/** Someone deletes our nodes from outside, or a waiter dies. */
import { describe, expect, test } from 'vitest';
import {
  BlockingQueue,
  HoldLostError,
  LeaderElection,
  ReentrantLock,
  Semaphore,
  type Client,
} from 'zookeeper-concurrent';
import { gate, lineAt, track, untilInLine } from '../support/waiting.js';
import { onBothEnsembles, until } from '../support/world.js';
import { repeat } from './calls.js';
import { CLAIMS } from './claims.js';

const SESSION = { sessionTimeout: 2000 };
const aborted = (signal: AbortSignal) => until(() => signal.aborted);

async function deleteFirst(zk: Client, path: string) {
  const [name] = (await lineAt(zk, path)).sort((a, b) => a.slice(-10).localeCompare(b.slice(-10)));
  await zk.delete(`${path}/${name}`);
}

onBothEnsembles((world) => {
  describe('a delete from outside', () => {
    test('aborts that hold, of whatever kind, and no other', async () => {
      const [zk, operator] = [await world.connect(SESSION), await world.connect()];
      const paths = [...CLAIMS, ...CLAIMS].map(() => world.path());
      const holds = await repeat(paths.length, (i) => CLAIMS[i % CLAIMS.length]!.take(zk, paths[i]!));
      const struck = (i: number) => i % 2 === 0;
      for (const [i, path] of paths.entries()) if (struck(i)) await deleteFirst(operator, path);
      await Promise.all(holds.map((hold, i) => struck(i) && aborted(hold.signal)) as unknown[]);
      expect(holds.map((hold) => hold.isValid())).toEqual(holds.map((_, i) => !struck(i)));
      const released = await Promise.allSettled(holds.map((hold) => hold.release()));
      expect(released.map(({ status }) => status === 'rejected')).toEqual(holds.map((_, i) => struck(i)));
    });

    test('is noticed among more holds than one heartbeat can check', async () => {
      const [zk, operator] = [await world.connect(SESSION), await world.connect()];
      const root = `${world.path()}/${'x'.repeat(2000)}`;
      const holds = await repeat(40, (i) => new ReentrantLock(zk, `${root}/${i}`).lock());
      for (const i of [0, 39]) await deleteFirst(operator, `${root}/${i}`);
      await Promise.all([aborted(holds[0]!.signal), aborted(holds[39]!.signal)]);
      expect(holds.filter((hold) => hold.isValid())).toHaveLength(38);
      await zk.close();
    });

    test('deposes a leader, who stands again', async () => {
      const [first, second, operator] = await world.clients(3, SESSION);
      const path = world.path();
      const terms: string[] = [];
      const leading = new LeaderElection(first!, path).lead(async (hold) => {
        if (terms.push('first') === 1) await aborted(hold.signal);
        return hold.isValid();
      });
      await until(() => terms.length === 1);
      const standing = new LeaderElection(second!, path).lead(() => terms.push('second'));
      await untilInLine(operator, path, 2);
      await deleteFirst(operator!, path);
      await standing;
      expect([await leading, terms]).toEqual([true, ['first', 'second', 'first']]);
    });

    test("frees a hung holder's own process too", async () => {
      const [zk, operator] = [await world.connect(SESSION), await world.connect()];
      const path = world.path();
      const lock = new ReentrantLock(zk, path);
      const [running, hang] = [gate(), gate()];
      const hung = track(lock.withLock(() => (running.open(undefined), hang.opened)));
      await running.opened;
      await deleteFirst(operator, path);
      expect(await lock.withLock((hold) => hold.isValid())).toBe(true);
      hang.open(undefined);
      expect(await hung.outcome).toBeInstanceOf(HoldLostError);
    });

    test("of a worker's claim stops the worker", async () => {
      const [zk, operator] = [await world.connect(SESSION), await world.connect()];
      const path = world.path();
      const queue = new BlockingQueue(zk, path);
      await queue.put('job');
      const folder = (await operator.getChildren(path)).find((name) => name !== '~state');
      const worked = queue.withItem(async (_, signal) => {
        await operator.delete(`${path}/${folder}/taken/0.0.claim`);
        await aborted(signal);
      });
      await expect(worked).rejects.toThrow(HoldLostError);
      expect(await queue.poll()).toBe('job');
    });
  });

  // The dead keep their sessions for longer than the test may take.
  describe('waiters that have died do not hold up the next', () => {
    async function behindTheDead(line: string, start: number, wait: (zk: Client) => Promise<unknown>) {
      const [live, ...dead] = await world.clients(3, { sessionTimeout: 600_000 });
      let length = start;
      for (const zk of [dead[0]!, dead[1]!, dead[1]!]) {
        track(wait(zk));
        // A queue's waiters share their client's node.
        if (!line.includes('takers') || length < 2) await untilInLine(live, line, ++length);
      }
      for (const zk of dead) world.partition(zk);
      const served = wait(live!);
      await untilInLine(live, line, length + 1);
      const bury = () => Promise.all([live!, ...dead].map((zk) => (world.heal(zk), zk.close())));
      return { served, bury };
    }

    test('for leased permits', async () => {
      const path = world.path();
      const hold = await new Semaphore(await world.connect(), path, 4).acquire(4);
      const { served, bury } = await behindTheDead(path, 1, (zk) =>
        new Semaphore(zk, path, 4, { fair: true }).acquire(),
      );
      await hold.release();
      expect(((await served) as typeof hold).isValid()).toBe(true);
      await bury();
    });

    test('for ownerless permits', async () => {
      const path = world.path();
      const semaphore = (zk: Client) => new Semaphore(zk, path, 0, { leased: false });
      const { served, bury } = await behindTheDead(`${path}/~waiters-*`, 0, (zk) => semaphore(zk).acquire());
      const releaser = semaphore(await world.connect());
      await releaser.release();
      await served;
      expect(await releaser.availablePermits()).toBe(0);
      await bury();
    });

    test('for an item', async () => {
      const path = world.path();
      const { served, bury } = await behindTheDead(`${path}/~takers-*`, 0, (zk) =>
        new BlockingQueue(zk, path).take(),
      );
      await new BlockingQueue(await world.connect(), path).put('item');
      expect(await served).toBe('item');
      await bury();
    });
  });

  test('a waiter for a smaller semaphore at the same path is woken as soon as it fits', async () => {
    const [old, zk] = await world.clients(2);
    const path = world.path();
    const before = new Semaphore(old!, path, 3);
    await before.setPermits(3);
    const holds = [await before.acquire(), await before.acquire(), await before.acquire()];
    await before.destroy();
    const after = new Semaphore(zk!, path, 2);
    await after.setPermits(2);
    const waiter = after.acquire();
    await untilInLine(zk, path, 4);
    await Promise.all([holds[0]!.release(), holds[1]!.release()]);
    await using hold = await waiter;
    expect([hold.isValid(), holds[2]!.isValid()]).toEqual([true, true]);
    await holds[2]!.release();
  });
});
