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

test('a listing from before the size was stored is no sign that the semaphore has been destroyed', async () => {
  const [zk, other, path] = [await world.connect(), await world.connect(), world.path()];
  const [semaphore, theirs] = [new Semaphore(zk, path, 3), new Semaphore(other, path, 3)];
  await using _theirs = await theirs.acquire();
  const proxy = world.proxyOf(zk);
  const resizersLook = proxy.holdReply('exists');
  const resized = semaphore.setPermits(4);
  await resizersLook.reached;
  const waitersLook = proxy.holdReply('exists');
  const acquired = semaphore.acquire();
  await waitersLook.reached;
  await theirs.setPermits(5);
  const storedSize = proxy.holdReply('getData');
  resizersLook.release();
  await storedSize.reached;

  // The two replies arrive together, and the later one has the shorter way to go.
  storedSize.release();
  waitersLook.release();

  await using _ours = await acquired;
  await resized;
  expect(await semaphore.availablePermits()).toBe(2);
});
