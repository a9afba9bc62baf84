/** What a phaser does when the process of its last arrival stalls or ends, and what a crowd costs, in virtual time. */
import { expect, test } from 'vitest';
import { Phaser, TimeUnit } from 'zookeeper-concurrent';
import { repeat } from '../faults/calls.js';
import { HookedPhaser } from '../support/hooked-phaser.js';
import { gate, track } from '../support/waiting.js';
import { Laboratory } from './laboratory.js';

const STALL_MS = 200_000;

/** The last arrival is made by `a`, whose process stalls before it hears of that. */
async function stalledAtTheLastArrival(lab: Laboratory, call: 'arrive' | 'arriveAndAwaitAdvance') {
  const members = [await lab.connect(), await lab.connect()];
  const runs: string[] = [];
  const [a, b] = members.map(
    ({ zk }, i) =>
      new HookedPhaser(zk, '/phaser', 1, (phase) => {
        runs.push(`${'ab'[i]} ${phase}`);
        return false;
      }),
  );
  await a.getPhase();
  lab.strike('reply', 100);
  const last = a[call]();
  await lab.sleep(50);
  members[0].machine.pausedUntilMs = lab.nowMs + STALL_MS;
  return { b, last, runs };
}

test('onAdvance does not start for a phase that others have left behind meanwhile', () =>
  Laboratory.run(async (lab) => {
    const { b, last, runs } = await stalledAtTheLastArrival(lab, 'arriveAndAwaitAdvance');
    await b.awaitAdvance(0);
    await b.arrive();
    expect([await last, runs]).toEqual([2, ['b 0', 'b 1']]);
  }));

test('the last arrival still sees to the advance after a stall, if nobody else has', () =>
  Laboratory.run(async (lab) => {
    const { b, last, runs } = await stalledAtTheLastArrival(lab, 'arrive');
    expect([await last, await b.getPhase(), runs]).toEqual([0, 1, ['a 0']]);
  }));

test('an onlooker with the default onAdvance passes as soon as another has run the override', () =>
  Laboratory.run(async (lab) => {
    const [dying, { zk }] = [await lab.connect(), await lab.connect()];
    track(new HookedPhaser(dying.zk, '/phaser', 1, () => gate<boolean>().opened).arrive());
    await lab.sleep(100);
    await dying.zk.close();
    const looking = track(new Phaser(zk, '/phaser').awaitAdvanceInterruptibly(0, 500, TimeUnit.MILLISECONDS));
    await lab.sleep(100);
    await new HookedPhaser(zk, '/phaser', 1, () => false).awaitAdvance(0);
    expect(await looking.outcome).toBe(1);
  }));

test('an arrival costs the same among 200 clients that arrive together as among 20, to within a request', () =>
  Laboratory.run(async (lab) => {
    const costAmong = async (parties: number) => {
      const path = `/phaser-${parties}`;
      const phasers = await repeat(parties, async () => new Phaser((await lab.connect()).zk, path, parties));
      for (const phaser of phasers) await phaser.getPhase();
      lab.requests = lab.writes = 0;
      await repeat(parties, (i) => phasers[i].arriveAndAwaitAdvance());
      await lab.sleep(200);
      return { requests: lab.requests / parties, writes: lab.writes / parties };
    };
    const [few, many] = [await costAmong(20), await costAmong(200)];
    // The first few to arrive need no turn, and among 20 they weigh more.
    expect(many.requests).toBeLessThan(Math.min(few.requests + 1, 19));
    expect(many.writes).toBeLessThan(Math.min(few.writes + 0.2, 6.2));
  }));
