/** Calls that move many of a queue's items, cut off on the way. */
import { describe, expect, test } from 'vitest';
import { BlockingQueue, OutcomeUnknownError } from 'zookeeper-concurrent';
import { runtimeOf } from '../../src/client/runtime.js';
import { stopClock } from '../support/clock.js';
import type { SeenRequest } from '../support/proxy.js';
import { upTo } from '../support/recording.js';
import { track } from '../support/waiting.js';
import { SHORT_SESSION, until, useMemoryWorld, useRealWorld, type RealWorld } from '../support/world.js';

const removal = ({ steps }: SeenRequest) =>
  steps.some(({ op, path }) => op === 'delete' && path.includes('/items/'));

/** The third batch is cut: it has the items from 96 on, more than a queue remembers having handed out again. */
async function cutOff(world: RealWorld, fault: 'cutBefore' | 'dropReply') {
  const path = world.path();
  const theirs = new BlockingQueue<number>(await world.connect(), path);
  await theirs.addAll(upTo(180));
  // So short a session gives up on a slow link, and this one cannot be replaced.
  using _clock = stopClock();
  const zk = await world.connect(SHORT_SESSION);
  const mine = new BlockingQueue<number>(zk, path);
  const proxy = world.proxyOf(zk);
  proxy.refuse();
  const trap = proxy[fault](removal, 3);
  const sink: number[] = [];
  const drain = track(mine.drainTo(sink));
  await trap.reached;
  return { zk, proxy, theirs, sink, drain };
}

describe('on ZooKeeper', () => {
  const world = useRealWorld();

  test('names the items in doubt if the outage lasts, and puts them back after it', async () => {
    const { proxy, theirs, sink, drain } = await cutOff(world, 'dropReply');
    const error = await drain.outcome;
    expect(error).toBeInstanceOf(OutcomeUnknownError);
    expect([sink, error.item]).toEqual([upTo(96), upTo(180).slice(96)]);
    proxy.accept();
    await expect.poll(() => theirs.toArray()).toEqual(error.item);
  });

  test('an addAll that has lasted longer than a session timeout still sits out a cut', async () => {
    const zk = await world.connect({ sessionTimeout: 3000 });
    const queue = new BlockingQueue<string>(zk, world.path());
    const proxy = world.proxyOf(zk);
    await queue.add('first');
    proxy.delay(200);
    const trap = proxy.dropReply(({ steps }) => steps.some(({ path }) => path.endsWith('/items/17')));
    void trap.reached.then(() => proxy.delay(0));
    expect(await queue.addAll(upTo(18).map(() => 'x'.repeat(40_000)))).toBe(true);
    expect([trap.sprung, await queue.size()]).toEqual([true, 19]);
  });

  test('does not put back the items that another has taken since', async () => {
    const { zk, proxy, theirs, sink, drain } = await cutOff(world, 'cutBefore');
    await drain.outcome;
    await until(async () => (await theirs.size()) === 84);
    await theirs.drainTo(sink);
    proxy.accept();
    await until(() => zk.state === 'connected');
    await zk.close({ drain: 5000 });
    expect([sink, await theirs.size()]).toEqual([upTo(180), 0]);
  });
});

describe('in memory', () => {
  const memory = useMemoryWorld();

  test.each([
    ['never arrives', false],
    ['is not answered', true],
  ])('a removal that %s is settled after an expiry', async (_, arrives) => {
    const [zk, other] = await memory.clients(2);
    const path = memory.path();
    const [mine, theirs] = [zk!, other!].map((client) => new BlockingQueue<number>(client, path));
    await theirs!.addAll(upTo(180));
    const [sink, theirSink]: number[][] = [[], []];
    const { session } = runtimeOf(zk!);
    const send = session.send.bind(session);
    session.send = async (request) => {
      if (request.op !== 'multi' || !request.writes.some((write) => write.path.endsWith('/items/96')))
        return send(request);
      if (arrives) await send(request);
      memory.ensemble.expire(zk!);
      await theirs!.drainTo(theirSink!);
      return { ok: false, code: 'CONNECTION_LOSS' };
    };
    expect(await mine!.drainTo(sink!)).toBe(arrives ? 180 : 96);
    expect([...sink!, ...theirSink!]).toEqual(upTo(180));
  });
});
