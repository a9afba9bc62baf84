import { expect, test } from 'vitest';
import { AtomicLong } from 'zookeeper-concurrent';
import { EnsembleClock } from '../../src/client/ensemble-clock.js';
import { siteOf } from '../../src/client/site.js';
import { waiting } from '../../src/client/wait.js';
import { FOREVER } from '../../src/core/limits.js';
import { repeat } from '../faults/calls.js';
import { Laboratory } from './laboratory.js';

async function setUp(lab: Laboratory) {
  const { zk, machine } = await lab.connect();
  machine.errorMs = 123_456;
  const site = siteOf(zk, await zk.create('/dial'));
  const clock = EnsembleClock.of(site.runtime);
  const now = () => waiting(site, FOREVER, (wait) => clock.now('/dial', wait));
  /** How far behind the truth `now` is, which is negative if it is ahead. The truth is rounded down. */
  const lag = async () => -(await now()) + lab.leader.wallClock() + 1;
  return { zk, site, clock, now, lag };
}

const isSmall = (lagMs: number) => lagMs >= 0 && lagMs < 4;

test("the ensemble's clock is read with one write, which serves for ten seconds", () =>
  Laboratory.run(async (lab) => {
    const { lag } = await setUp(lab);
    const { writes } = lab;
    for (const [pauseMs, reads] of [
      [0, 1],
      [9000, 1],
      [1000, 2],
    ]) {
      await lab.sleep(pauseMs);
      expect((await repeat(20, lag)).filter((each) => !isSmall(each))).toEqual([]);
      expect(lab.writes - writes).toBe(reads);
    }
  }));

test("a cell's write shows it too, and a slow reply does not blur what is known", () =>
  Laboratory.run(async (lab) => {
    const { zk, clock, lag } = await setUp(lab);
    const counter = new AtomicLong(zk, '/counter');
    await counter.set(1);
    lab.strike('reply', 3000);
    await counter.set(2);
    const { requests } = lab;
    expect(await lag()).toSatisfy(isSmall);
    expect(clock.latest() - clock.earliest()).toSatisfy(isSmall);
    expect(lab.requests).toBe(requests);
  }));

test.each([60_000, -60_000])('a step of %i ms shows at the next write, and on a new link', (stepMs) =>
  Laboratory.run(async (lab) => {
    const { zk, now, lag } = await setUp(lab);
    const counter = new AtomicLong(zk, '/counter');
    await now();
    lab.leader.errorMs += stepMs;
    await counter.set(1);
    expect(await lag()).toSatisfy(isSmall);
    lab.leader.errorMs += stepMs;
    lab.strike('reply', 'cut');
    await counter.set(2);
    expect(await lag()).toSatisfy(isSmall);
  }),
);

test('a sleep ends when that clock has reached its time, and no sooner', () =>
  Laboratory.run(async (lab) => {
    const { site, clock } = await setUp(lab);
    const atMs = lab.leader.wallClock() + 45_000;
    await waiting(site, FOREVER, (wait) => clock.sleepUntil(atMs, '/dial', wait));
    expect(lab.leader.wallClock() - atMs).toSatisfy(isSmall);
  }));
