/** What may cross the resize that first stores a semaphore's size. */
import { expect, test } from 'vitest';
import { Semaphore } from 'zookeeper-concurrent';
import { until, useRealWorld } from '../support/world.js';

const world = useRealWorld();

test('a lowered size holds although the line was reaped while it was being stored', async () => {
  const [resizer, user, path] = [await world.connect(), await world.connect(), world.path()];
  const semaphore = new Semaphore(user, path, 8, { fair: true });
  const holds = await Promise.all(Array.from({ length: 8 }, () => semaphore.acquire()));
  const look = world.proxyOf(resizer).holdReply('exists');
  const lowered = new Semaphore(resizer, path, 8).setPermits(1);
  await look.reached;
  await Promise.all(holds.map((hold) => hold.release()));
  await until(async () => !(await user.exists(path)));

  look.release();
  await lowered;

  await using first = await semaphore.tryHold();
  await using second = await semaphore.tryHold();
  expect([first !== null, second !== null]).toEqual([true, false]);
});
