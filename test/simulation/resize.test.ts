import { expect, test } from 'vitest';
import { Semaphore, TimeUnit } from 'zookeeper-concurrent';
import { Laboratory } from './laboratory.js';

test('a slow first resize admits nobody past the size that another has set meanwhile, wherever it stalls', () =>
  Laboratory.run(async (lab) => {
    const [slow, quick] = [await lab.connect(), await lab.connect()];
    for (let stallAtMs = 0; stallAtMs < 8; stallAtMs += 0.25) {
      const path = `/permits-${stallAtMs}`;
      const resized = new Semaphore(slow.zk, path, 4).setPermits(1);
      await lab.sleep(stallAtMs);
      slow.machine.pause(100);
      const semaphore = new Semaphore(quick.zk, path, 4);
      await semaphore.setPermits(1);

      expect(await semaphore.tryAcquire(2, 200, TimeUnit.MILLISECONDS), path).toBe(false);
      await resized;
    }
  }));

test('a slow resize admits nobody past the size of a semaphore that was destroyed meanwhile, wherever it stalls', () =>
  Laboratory.run(async (lab) => {
    const [slow, quick] = [await lab.connect(), await lab.connect()];
    for (let stallAtMs = 0; stallAtMs < 8; stallAtMs += 0.25) {
      const path = `/permits-${stallAtMs}`;
      const old = new Semaphore(quick.zk, path, 2);
      await old.setPermits(2);
      for (let turn = 0; turn < 5; turn++) await old.withPermits(1, () => {});
      const hold = await old.acquire();
      const reduced = new Semaphore(slow.zk, path, 2).reducePermits(1).catch((error) => error.code);
      await lab.sleep(stallAtMs);
      slow.machine.pause(1000);
      await old.destroy();
      await hold.release();
      expect([undefined, 'DESTROYED']).toContain(await reduced);

      const fresh = new Semaphore(quick.zk, path, 2);
      const got = [await fresh.tryAcquire(), await fresh.tryAcquire(), await fresh.tryAcquire()];
      expect(got[2], path).toBe(false);
    }
  }));
