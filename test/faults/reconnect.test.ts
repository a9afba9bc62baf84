/** What may go wrong between a new link's handshake and its first use. */
import { expect, test } from 'vitest';
import { Mutex } from 'zookeeper-concurrent';
import { useRealWorld } from '../support/world.js';

const world = useRealWorld();

test('a link that goes silent while the nodes are being counted is given up', async () => {
  const zk = await world.connect({ sessionTimeout: 3000 });
  const [lock, proxy] = [new Mutex(zk, world.path()), world.proxyOf(zk)];
  await lock.withLock(() => undefined);
  const count = proxy.holdReply('getEphemerals');
  proxy.cut();
  await count.reached;
  await expect.poll(() => zk.state, { timeout: 10_000 }).toBe('connected');
});

test('the nodes are counted only once a quorum has answered, since a count may otherwise miss one of ours', async () => {
  const zk = await world.connect();
  const proxy = world.proxyOf(zk);
  await using hold = await new Mutex(zk, world.path()).lock();
  let multis = 0;
  proxy.throttle(({ op }) => op === 'multi' && multis++ === 0);
  proxy.clearLog();
  proxy.cut();
  await expect
    .poll(() => proxy.requests.map(({ op }) => op))
    .toEqual(['connect', 'multi', 'multi', 'getEphemerals']);
  expect(hold.isValid()).toBe(true);
});
