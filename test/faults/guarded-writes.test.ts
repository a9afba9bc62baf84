/** A guarded write that is still on its way when its hold ends. */
import { expect, test } from 'vitest';
import { AtomicLong, HoldLostError, Mutex, OutcomeUnknownError } from 'zookeeper-concurrent';
import { track } from '../support/waiting.js';
import { SHORT_SESSION, useRealWorld } from '../support/world.js';
import { writing } from './crossing.js';

const world = useRealWorld();

async function setUp(options = {}, chroot = '') {
  const [zk, other, path] = [
    await world.connect(options, chroot),
    await world.connect({}, chroot),
    world.path(),
  ];
  const node = await zk.create(`${path}/node`, 'old', { parents: true });
  const read = async () => String((await other.getData(node))!.data);
  return { zk, other, path, node, read, lock: new Mutex(zk, `${path}/lock`), proxy: world.proxyOf(zk) };
}

test('the next local holder is granted only after it has been committed', async () => {
  const { zk, node, read, lock, proxy } = await setUp({}, '/app');
  const ifHeld = await lock.lock();
  const next = lock.withLock(async ({ fencingToken }) => [
    fencingToken - ifHeld.fencingToken > 1n,
    await read(),
  ]);
  const trap = proxy.holdRequest(writing('setData', '/node'));
  const written = zk.setData(node, 'new', { ifHeld });
  await trap.reached;
  const released = ifHeld.release();
  expect(await read()).toBe('old');
  trap.release();
  expect(await next).toEqual([true, 'new']);
  await Promise.all([written, released]);
});

test('an update that never arrived is not sent again once its hold has been released', async () => {
  const { zk, path, lock, proxy } = await setUp();
  const long = new AtomicLong(zk, `${path}/long`, 0);
  const ifHeld = await lock.lock();
  proxy.refuse();
  const trap = proxy.cutBefore(writing('setData', '/~state'));
  const added = track(long.incrementAndGet({ ifHeld }));
  await trap.reached;
  await ifHeld.release();
  proxy.accept();
  expect([await added.outcome, await long.get()]).toEqual([expect.any(HoldLostError), 0n]);
});

test('an update whose reply was lost counts, although its hold has been released since', async () => {
  const { zk, path, lock, proxy } = await setUp();
  const long = new AtomicLong(zk, `${path}/long`, 0);
  const ifHeld = await lock.lock();
  proxy.refuse();
  const trap = proxy.dropReply(writing('setData', '/~state'));
  const added = track(long.incrementAndGet({ ifHeld }));
  await trap.reached;
  await ifHeld.release();
  proxy.accept();
  expect([await added.outcome, await long.get()]).toEqual([1n, 1n]);
});

test('a write that waits out an outage fails as its hold does, and not on the next session', async () => {
  const { zk, node, read, lock } = await setUp(SHORT_SESSION);
  const ifHeld = await lock.lock();
  world.partition(zk);
  await expect.poll(() => zk.state).toBe('suspended');
  const written = track(zk.setData(node, 'new', { ifHeld }));
  await world.expire(zk);
  expect([await written.outcome, await read()]).toEqual([expect.any(HoldLostError), 'old']);
  await expect(ifHeld.release()).rejects.toThrow(HoldLostError);
});

test('a recursive delete that loses its hold half way does not say that nothing was written', async () => {
  const { zk, other, node, lock, proxy } = await setUp();
  await zk.transaction(
    Array.from({ length: 3000 }, (_, i) => ({ op: 'create', path: `${node}/${i}` }) as const),
  );
  const ifHeld = await lock.lock();
  const trap = proxy.holdReply(writing('delete', '/node/'));
  const deleted = track(zk.delete(node, { recursive: true, ifHeld }));
  await trap.reached;
  const released = ifHeld.release();
  trap.release();
  await released;
  expect(await deleted.outcome).toMatchObject({
    constructor: OutcomeUnknownError,
    cause: expect.any(HoldLostError),
  });
  expect((await other.getChildren(node)).length).toBeGreaterThan(1000);
});

test('under a chroot a transaction gives paths without it', async () => {
  const { zk, node } = await setUp({}, '/app');
  const created = await zk.transaction([{ op: 'create', path: `${node}/`, mode: 'persistentSequential' }]);
  expect(created).toEqual([`${node}/0000000000`]);
});
