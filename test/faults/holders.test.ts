/** Faults that strike one holder, waiter or party while the server stays up. */
import { describe, expect, test } from 'vitest';
import {
  BrokenBarrierError,
  CyclicBarrier,
  HoldLostError,
  ReentrantLock,
  Semaphore,
  TimeoutError,
  TimeUnit,
} from 'zookeeper-concurrent';
import { bundled } from '../support/bundled.js';
import type { SeenRequest } from '../support/proxy.js';
import { until, useRealWorld } from '../support/world.js';
import { Child } from './child.js';
import { CLAIMS } from './claims.js';
import { lineAt, untilInLine } from '../support/waiting.js';
import { repeat, started } from './calls.js';

const world = useRealWorld();
const { MILLISECONDS } = TimeUnit;

const isJoin = ({ op, path }: SeenRequest) => op === 'create' && path.includes('/_c_');
const isWatchOnContender = ({ watch, path }: SeenRequest) => watch && !path.endsWith('~state');

describe.each(CLAIMS)('$kind', ({ take, rival }) => {
  async function behindAHolder() {
    const path = world.path();
    const [zk, holder, third] = await world.clients(3);
    const held = await rival(holder!, path);
    const giveUp = new AbortController();
    return {
      path,
      held,
      giveUp,
      third: third!,
      proxy: world.proxyOf(zk!),
      join: () => started(take(zk!, path, { signal: giveUp.signal })).result,
    };
  }

  test.each(['holdRequest', 'holdReply'] as const)(
    'an abort while the create is under way (%s) leaves no node',
    async (fault) => {
      const { path, held, giveUp, third, proxy, join } = await behindAHolder();
      const trap = proxy[fault](isJoin);
      const joined = join();
      await trap.reached;
      giveUp.abort();
      trap.release();
      await expect(joined).rejects.toBe(giveUp.signal.reason);
      await held.release();
      await (await rival(third, path)).release();
    },
  );

  test("an abort whose create's reply is then lost leaves no node", async () => {
    const { path, held, giveUp, third, proxy, join } = await behindAHolder();
    proxy.holdReply(isJoin);
    const joined = join();
    await untilInLine(third, path, 2);
    proxy.refuse();
    giveUp.abort();
    proxy.cut();
    await expect(joined).rejects.toBe(giveUp.signal.reason);
    await held.release();
    proxy.accept();
    await (await rival(third, path)).release();
  });

  test('an abort in the queue does not block the one behind, nor let it past the holder', async () => {
    const { path, held, giveUp, third, join } = await behindAHolder();
    const joined = join();
    await untilInLine(third, path, 2);
    const next = started(take(third, path));
    await untilInLine(third, path, 3);
    giveUp.abort();
    await expect(joined).rejects.toBe(giveUp.signal.reason);
    expect([(await lineAt(third, path)).length, next.settled]).toEqual([2, false]);
    await held.release();
    await (await next.result).release();
  });

  test('an abort at the instant of the grant leaves the caller holding, or owning nothing', async () => {
    const { path, held, giveUp, third, proxy, join } = await behindAHolder();
    const joined = join();
    await until(() => proxy.requests.some(isWatchOnContender));
    const admittingList = proxy.holdReply('getChildren');
    await held.release();
    await admittingList.reached;
    admittingList.release();
    giveUp.abort();
    const outcome = await joined.then(
      (hold) => hold.release(),
      (error: unknown) => error,
    );
    expect([undefined, giveUp.signal.reason]).toContain(outcome);
    await (await rival(third, path)).release();
  });

  test('a waiter acquires although its predecessor left before the watch was set', async () => {
    const { held, proxy, join } = await behindAHolder();
    const watch = proxy.holdRequest(isWatchOnContender);
    const joined = join();
    await watch.reached;
    await held.release();
    watch.release();
    await using hold = await joined;
    expect(hold.isValid()).toBe(true);
  });
});

test('a holder whose traffic is silently dropped hears of it before the next grant', async () => {
  const [silenced, other] = [await world.connect({ sessionTimeout: 2500 }), await world.connect()];
  const contests = await repeat(CLAIMS.length, async (i) => {
    const [{ take, rival }, path] = [CLAIMS[i]!, world.path()];
    const hold = await take(silenced, path);
    const next = rival(other, path).then(async (granted) => {
      const { reason } = hold.signal;
      await granted.release();
      return reason;
    });
    await untilInLine(other, path, 2);
    return { hold, next };
  });
  world.proxyOf(silenced).silence();
  for (const { next } of contests) expect(await next).toBeInstanceOf(HoldLostError);
  world.proxyOf(silenced).resume();
  for (const { hold } of contests) await expect(hold.release()).rejects.toThrow(HoldLostError);
});

test('a hold outlasts a reconnect whose first handshake is never answered', async () => {
  const zk = await world.connect({ sessionTimeout: 9000 });
  const hold = await new ReentrantLock(zk, world.path()).lock();
  const unanswered = world.proxyOf(zk).holdRequest('connect');
  world.proxyOf(zk).cut();
  await unanswered.reached;
  await until(() => zk.state === 'connected');
  expect(hold.isValid()).toBe(true);
  await hold.release();
});

test('1,000 acquires that time out leave no node and no watch', async () => {
  const path = world.path();
  const [holder, impatient] = await world.clients(2);
  await using _lock = await new ReentrantLock(holder!, `${path}/lock`).lock();
  await using _permit = await new Semaphore(holder!, `${path}/permits`, 1).acquire();
  const lock = new ReentrantLock(impatient!, `${path}/lock`, { fair: true });
  const semaphore = new Semaphore(impatient!, `${path}/permits`, 1, { fair: true });
  for (let round = 0; round < 50; round++) {
    const tries = repeat(20, (i) =>
      i % 2 ? lock.tryLock(i, MILLISECONDS) : semaphore.tryAcquire(i, MILLISECONDS),
    );
    expect(await tries).not.toContain(true);
  }
  // A hold that has lasted has one watch of its own, which it sets as it publishes its notice.
  for (const line of [`${path}/lock`, `${path}/permits`]) {
    await untilInLine(holder, line, 1);
    const [node] = await holder!.getChildren(line);
    await until(async () => (await holder!.getData(`${line}/${node}`))!.data.includes('heldMs'));
  }
  await expect.poll(() => world.leftovers()).toEqual({ ephemerals: 2, watches: 2 });
});

test('5,000 names used once all vanish, and tokens rise on a name whose parent keeps being reaped', async () => {
  const zk = await world.connect();
  const [root, path] = [world.path(), world.path()];
  const lock = new ReentrantLock(zk, path);
  let previous = 0n;
  const use = async () => {
    const token = await lock.withLock(({ fencingToken }) => fencingToken);
    expect(token).toBeGreaterThan(previous);
    previous = token;
  };
  const names = started(
    repeat(100, async (worker) => {
      for (let i = 0; i < 50; i++) await new ReentrantLock(zk, `${root}/${worker}-${i}`).withLock(() => {});
    }),
  );
  for (let reapings = 0; reapings < 3 || !names.settled;) {
    await use();
    if (!(await zk.exists(path))) reapings++;
  }
  await names.result;
  await use();
  await expect.poll(() => Promise.all([zk.exists(root), zk.exists(path)])).toEqual([null, null]);
});

async function expectBrokenUntilReset(path: string) {
  const barriers = (await world.clients(3)).map((zk) => new CyclicBarrier(zk, path, 3));
  for (const barrier of barriers) await expect(barrier.await()).rejects.toThrow(BrokenBarrierError);
  expect(await barriers[0]!.isBroken()).toBe(true);
  await barriers[0]!.reset();
  expect(new Set(await Promise.all(barriers.map((barrier) => barrier.await())))).toEqual(new Set([0, 1, 2]));
}

test('after two of three parties time out, nobody passes until a reset', async () => {
  const path = world.path();
  const errors = await Promise.all(
    (await world.clients(2)).map((zk) =>
      new CyclicBarrier(zk, path, 3).await(50, MILLISECONDS).catch((error: unknown) => error),
    ),
  );
  expect(errors).toContainEqual(expect.any(TimeoutError));
  for (const error of errors) expect(error).toHaveProperty('name', expect.stringMatching(/Timeout|Broken/));
  await expectBrokenUntilReset(path);
});

describe('a process', () => {
  const PROGRAM = bundled('holding-process.ts', import.meta.url);
  const start = (path: string) => new Child(process.execPath, [PROGRAM, world.server.connectString, path]);

  test('that is killed gives up its lock and its permit, and breaks its barrier', async () => {
    const [zk, path] = [await world.connect(), world.path()];
    const semaphore = new Semaphore(zk, `${path}/permits`, 2);
    await using child = start(path);
    const token = BigInt(await child.nextLine());
    const own = await semaphore.acquire();
    expect(await semaphore.availablePermits()).toBe(0);
    child.signal('SIGKILL');
    await Promise.all([own.release(), own.release()]);

    await using hold = await new ReentrantLock(zk, `${path}/lock`).lock();
    expect(hold.fencingToken).toBeGreaterThan(token);
    expect(await semaphore.availablePermits()).toBe(2);
    await expectBrokenUntilReset(`${path}/barrier`);
  });

  test('that is paused past its expiry knows at once that it holds nothing, and exits after close()', async () => {
    const [zk, path] = [await world.connect(), world.path()];
    await using child = start(path);
    const token = BigInt(await child.nextLine());
    child.signal('SIGSTOP');
    await using hold = await new ReentrantLock(zk, `${path}/lock`).lock();
    child.signal('SIGCONT');

    expect(JSON.parse(await child.ask('go'))).toEqual([true, false, false, 'HoldLostError', 'HoldLostError']);
    expect(await child.exited).toBe(0);
    expect(hold.fencingToken).toBeGreaterThan(token);
    expect(await lineAt(zk, `${path}/lock`)).toHaveLength(1);
  });
});
