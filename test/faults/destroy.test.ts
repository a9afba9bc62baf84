/** A `destroy()` that is cut short, or that leaves holders behind. */
import { expect, test } from 'vitest';
import {
  AtomicLong,
  DestroyedError,
  OutcomeUnknownError,
  Semaphore,
  type Client,
} from 'zookeeper-concurrent';
import { stopClock } from '../support/clock.js';
import { track } from '../support/waiting.js';
import { useMemoryWorld } from '../support/world.js';

const world = useMemoryWorld();

/** Loses the reply to the client's next multi that deletes `~state`, and then runs `blow`. */
function onceEnded(client: Client, blow: () => unknown): void {
  const stop = world.server.observe((activity) => {
    if (activity.kind !== 'served' || activity.request.op !== 'multi') return;
    if (!activity.request.writes.some(({ op, path }) => op === 'delete' && path.endsWith('/~state'))) return;
    stop();
    world.ensemble.endpointOf(client).cut();
    queueMicrotask(blow);
  });
}

test('a destroy that took effect before its client was closed does not say that nothing happened', async () => {
  const [zk, other, path] = [await world.connect(), await world.connect(), world.path()];
  const bystander = new AtomicLong(other, path, 0);
  await bystander.get();
  onceEnded(zk, () => zk.close());

  await expect(new AtomicLong(zk, path, 0).destroy()).rejects.toThrow(OutcomeUnknownError);

  await expect(bystander.get()).rejects.toThrow(DestroyedError);
});

test("nor does one that has dismissed a semaphore's waiter", async () => {
  const [zk, other, path] = [await world.connect(), await world.connect(), world.path()];
  const waiter = new Semaphore(other, path, 0).acquire().catch((error: unknown) => error);
  await expect.poll(() => new Semaphore(zk, path, 0).getQueueLength()).toBe(1);
  onceEnded(zk, () => zk.close());

  await expect(new Semaphore(zk, path, 0).destroy()).rejects.toThrow(OutcomeUnknownError);

  expect(await waiter).toBeInstanceOf(DestroyedError);
});

test("a semaphore's next destroy clears away what one that was cut short has left", async () => {
  const [zk, other, path] = [await world.connect(), await world.connect(), world.path()];
  await new Semaphore(zk, path, 1).setPermits(2);
  onceEnded(zk, () => zk.close());
  await expect(new Semaphore(zk, path, 1).destroy()).rejects.toThrow(OutcomeUnknownError);
  expect(await other.getChildren(path)).toHaveLength(1);

  await new Semaphore(other, path, 1).destroy();

  await expect.poll(() => other.exists(path), { timeout: 5000 }).toBeNull();
});

test('a waiter for the next semaphore is woken, past a holder that only the destroyed size admitted', async () => {
  const [zk, other, path] = [await world.connect(), await world.connect(), world.path()];
  const raised = new Semaphore(zk, path, 2, { fair: true });
  await raised.setPermits(3);
  const [first, second] = [await raised.acquire(), await raised.acquire()];
  await using _third = await raised.acquire();
  await raised.destroy();
  const next = new Semaphore(other, path, 2);
  // In time a waiter looks out for dead ones ahead, which would wake it too.
  using _clock = stopClock();
  const waiter = track(next.acquire());
  await world.untilQuiet();
  expect(waiter.settled).toBe(false);

  await Promise.all([first.release(), second.release()]);

  await world.untilQuiet();
  expect(waiter.settled).toBe(true);
  await (await waiter.outcome).release();
});
