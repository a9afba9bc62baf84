/** What long holders publish, and requests to go, beside a release that knows of neither. */
import { firstValueFrom } from 'rxjs';
import { expect, test } from 'vitest';
import * as current from 'zookeeper-concurrent';
import { runtimeOf } from '../../src/client/runtime.js';
import { evict } from '../../src/cli/eviction.js';
import { readStandings } from '../../src/cli/standing.js';
import { aborted } from '../contract/scoped.js';
import { roundTrips, track, untilInLine } from '../support/waiting.js';
import { until } from '../support/world.js';
import { inBothOrders } from './releases.js';

const lock = ({ ReentrantLock, zk }, path) => {
  const made = new ReentrantLock(zk, path, { fair: true });
  return { made, run: (fn, options?) => made.withLock(fn, options) };
};
const permit = ({ Semaphore, zk }, path) => {
  const made = new Semaphore(zk, path, 1, { fair: true });
  return { made, run: (fn, options?) => made.withPermits(1, fn, options) };
};

inBothOrders((meet) => {
  test.each([
    ['a lock', lock],
    ['a permit', permit],
  ])('%s is held alone through notices and an eviction, and passes on in order', async (_, make) => {
    const { path, first, second } = await meet();
    const [ours, theirs] = first.Client === current.Client ? [first, second] : [second, first];
    const site = { runtime: runtimeOf(ours.zk), path };
    const holder = async () => (await readStandings(site, site.runtime.session))!.holders[0]!;
    // The release needs a stored size.
    if (make === permit) await make(theirs, path).run(() => undefined);

    const job = track(make(ours, path).run(({ signal }) => aborted(signal), { label: 'nightly' }));
    await untilInLine(ours.zk, path, 1);
    const order: number[] = [];
    let letGo;
    const turns: Promise<unknown>[] = [];
    for (const [i, side] of [theirs, ours, theirs].entries()) {
      turns.push(
        make(side, path).run(() => (order.push(i), i > 0 || new Promise((resolve) => (letGo = resolve)))),
      );
      await untilInLine(ours.zk, path, i + 2);
    }
    await until(async () => (await holder()).grantedAt);
    await roundTrips(theirs.zk);
    expect(order).toEqual([]);
    expect(await firstValueFrom(make(theirs, path).made.state$)).toMatchObject({
      holders: [{ name: ours.zk.name }],
      waiters: [theirs, ours, theirs].map(({ zk }) => ({ name: zk.name })),
    });

    expect((await evict(site, { timeoutMs: 20_000 })).stayed).toEqual([]);
    expect((await job.outcome).code).toBe('HOLD_LOST');
    await until(() => order.length > 0);
    const asking = evict(site, { timeoutMs: 1500 });
    await until(async () => (await ours.zk.getChildren(path)).some((name) => name.startsWith('~evict')));
    await expect(make(theirs, path).run(() => 'ran', { timeout: 20 })).rejects.toMatchObject({
      code: 'TIMEOUT',
    });
    expect((await asking).stayed).toMatchObject([{ name: theirs.zk.name, grantedAt: undefined }]);
    expect(order).toEqual([0]);
    letGo();
    await Promise.all(turns);
    expect(order).toEqual([0, 1, 2]);
  });
});
