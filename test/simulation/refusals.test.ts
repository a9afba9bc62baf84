import { expect, test } from 'vitest';
import { AtomicLong, CyclicBarrier, ReentrantLock, TimeUnit } from 'zookeeper-concurrent';
import { Laboratory } from './laboratory.js';

test('a receipt that the server has refused to delete goes once it relents', () =>
  Laboratory.run(async (lab) => {
    const receipts = () => lab.ensemble.paths().filter((path) => path.includes('/receipt-'));
    await new AtomicLong((await lab.connect()).zk, '/counter').incrementAndGet();

    lab.ensemble.refuse(({ op }) => (op === 'delete' ? 'NO_AUTH' : undefined), 1500);

    await lab.sleep(1500);
    expect(receipts()).toHaveLength(1);
    await lab.sleep(1000);
    expect(receipts()).toEqual([]);
  }));

test('a receipt that the server keeps refusing to delete is tried ever more rarely, and still goes', () =>
  Laboratory.run(async (lab) => {
    await new AtomicLong((await lab.connect()).zk, '/counter').incrementAndGet();
    const before = lab.writes;

    lab.ensemble.refuse(({ op }) => (op === 'delete' ? 'NO_AUTH' : undefined), 600_000);

    await lab.sleep(660_000);
    expect(lab.writes - before).toBeLessThan(60);
    expect(lab.ensemble.paths().filter((path) => path.includes('/receipt-'))).toEqual([]);
  }));

test('a party that the server does not let give up is told that it may still count, and it does', () =>
  Laboratory.run(async (lab) => {
    const [first, second] = [await lab.connect(), await lab.connect()].map(
      ({ zk }) => new CyclicBarrier(zk, '/barrier', 2),
    );
    const refused = first.await(100, TimeUnit.MILLISECONDS).catch((error: unknown) => error);
    while ((await second.getNumberWaiting()) === 0);

    lab.ensemble.refuse(() => 'NO_AUTH', 200);

    await lab.sleep(200);
    expect(await refused).toMatchObject({ code: 'OUTCOME_UNKNOWN', cause: { code: 'NO_AUTH' } });
    expect(await second.await()).toBe(0);
  }));

test('a waiter that the server did not let leave a condition holds up no signaller', () =>
  Laboratory.run(async (lab) => {
    const [waiter, signaller] = [await lab.connect(), await lab.connect()].map(({ zk }) => {
      const lock = new ReentrantLock(zk, '/lock');
      return { lock, changed: lock.newCondition('changed') };
    });
    const waited = waiter.lock.withLock(() => waiter.changed.await(100, TimeUnit.MILLISECONDS));
    await lab.sleep(20);

    await signaller.lock.withLock(async () => {
      lab.ensemble.refuse(({ op }) => (op === 'delete' ? 'NO_AUTH' : undefined), 200);
      await lab.sleep(300);
      await signaller.changed.signal();
    });

    expect(await waited).toBe(false);
  }));
