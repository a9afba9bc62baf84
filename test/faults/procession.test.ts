/** Waiters that stand behind another of their own client, and so do not look at the line until it is through. */
import { expect, test } from 'vitest';
import { Mutex, type Client } from 'zookeeper-concurrent';
import { lineAt, roundTrips, track, untilInLine } from '../support/waiting.js';
import { onBothEnsembles, SHORT_SESSION } from '../support/world.js';

onBothEnsembles((world) => {
  /** A holder, and a waiter for each letter. `a` and `b` are clients. Enough follow to make the line a long one. */
  async function lineUp(letters: string, optionsOfA = {}) {
    const [holder, b] = await world.clients(2);
    const a = await world.connect(optionsOfA);
    const path = world.path();
    const hold = await new Mutex(holder, path).lock();
    const served: number[] = [];
    /** What a waiter does while it holds. */
    const bodies: (() => Promise<unknown>)[] = [];
    const join = async (zk: Client, i: number) => {
      const leave = new AbortController();
      const lock = new Mutex(zk, path, { fair: true });
      const call = track(lock.withLock(() => (served.push(i), bodies[i]?.()), { signal: leave.signal }));
      await untilInLine(holder, path, i + 2);
      await roundTrips(zk);
      return { call, leave: () => (leave.abort(), call.outcome) };
    };
    const waiters: Awaited<ReturnType<typeof join>>[] = [];
    for (const letter of letters.padEnd(20, 'a'))
      waiters.push(await join(letter === 'a' ? a : b, waiters.length));
    // A query leaves a listing for the waiters to go on from.
    await new Mutex(a, path).isLocked();
    const finish = async () => {
      await roundTrips(a);
      await roundTrips(b);
      expect(served).toEqual([]);
      await hold.release();
      await Promise.all(waiters.map(({ call }) => call.outcome));
      return served;
    };
    return { holder, a, path, waiters, bodies, finish };
  }
  const from = (first: number) => Array.from({ length: 20 - first }, (_, i) => first + i);

  test('nobody enters because all the waiters ahead have given up', async () => {
    const { waiters, finish } = await lineUp('aaba');
    for (const i of [1, 0, 2, 3]) await waiters[i].leave();
    expect(await finish()).toEqual(from(4));
  });

  test('a waiter whose node was deleted queues again, and holds up nobody', async () => {
    const { holder, path, bodies, finish } = await lineUp('aaba');
    const line = (await lineAt(holder, path)).sort((x, y) => Number(x.slice(-10)) - Number(y.slice(-10)));
    // By then its client has the listing that it will go on from.
    bodies[4] = () => holder.delete(`${path}/${line[7]}`);
    expect(await finish()).toEqual([0, 1, 2, 3, 4, 5, ...from(7), 6]);
  });

  test('so does the foremost waiter of a slow line', async () => {
    const { holder, a, path, finish } = await lineUp('b');
    const line = (await lineAt(holder, path)).sort((x, y) => Number(x.slice(-10)) - Number(y.slice(-10)));
    // A write to the holder's node makes it list the line, which is long by now.
    await holder.setData(`${path}/${line[0]}`, '');
    await roundTrips(a);
    await holder.delete(`${path}/${line[1]}`);
    expect(await finish()).toEqual([...from(1), 0]);
  });

  test('a timeout fires behind a waiter of the same client', async () => {
    const { a, path, finish } = await lineUp('a');
    expect(await new Mutex(a, path, { fair: true }).tryHold({ timeout: 5 })).toBeNull();
    expect(await finish()).toEqual(from(0));
  });

  test('they all queue again after an expiry', async () => {
    const { holder, a, path, finish } = await lineUp('aab', SHORT_SESSION);
    await world.expire(a);
    await untilInLine(holder, path, 21);
    expect(await finish()).toEqual([2, 0, 1, ...from(3)]);
  });
});
