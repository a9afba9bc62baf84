/** When a schedule ticks, measured exactly in virtual time. */
import { describe, expect, test } from 'vitest';
import { ScheduledExecutorService, TimeUnit, type ScheduledRun } from 'zookeeper-concurrent';
import { cronTiming, finished, nextTick, tickToRun } from '../../src/recipes/scheduler/ticks.js';
import { Laboratory } from './laboratory.js';

const { SECONDS, MINUTES } = TimeUnit;
const HOUR_MS = 3_600_000;

function fleetOn(lab: Laboratory) {
  const startMs = lab.leader.wallClock();
  /** Each run's tick and start, in whole seconds by the ensemble's clock. */
  const runs: [number, number][] = [];
  const note = ({ scheduledAt }: ScheduledRun) => {
    expect(lab.leader.wallClock()).toBeGreaterThanOrEqual(+scheduledAt);
    runs.push([
      Math.floor((+scheduledAt - startMs) / 1000),
      Math.floor((lab.leader.wallClock() - startMs) / 1000),
    ]);
  };
  const join = async (errorMs = 0) => {
    const { zk, machine } = await lab.connect();
    machine.errorMs = errorMs;
    return { zk, scheduler: new ScheduledExecutorService(zk, '/schedules') };
  };
  return { runs, note, join, ticks: () => runs.map(([tick]) => tick) };
}

describe('a schedule', () => {
  test("counts its initial delay from the fleet's first use, however wrong the clocks are and however they restart", () =>
    Laboratory.run(async (lab) => {
      const { runs, note, join } = fleetOn(lab);
      for (const errorMs of [HOUR_MS, -HOUR_MS, 0, 25 * HOUR_MS, -25 * HOUR_MS]) {
        const { zk, scheduler } = await join(errorMs);
        await scheduler.scheduleAtFixedRate('s', note, 10, 5, SECONDS);
        await lab.sleep(6400);
        await zk.close();
      }
      expect(runs).toEqual([10, 15, 20, 25, 30].map((second) => [second, second]));
    }));

  test('collapses the ticks that a long run or an outage has missed into the latest', () =>
    Laboratory.run(async (lab) => {
      const { runs, note, join } = fleetOn(lab);
      const fn = (run: ScheduledRun) => (note(run), runs.length === 2 && lab.sleep(35_000));
      const members = [await join(), await join()];
      for (const { scheduler } of members) await scheduler.scheduleAtFixedRate('s', fn, 0, 10, SECONDS);
      await lab.sleep(52_000);
      for (const { zk } of members) await zk.close();
      await lab.sleep(41_000);
      await (await join()).scheduler.scheduleAtFixedRate('s', fn, 0, 10, SECONDS);
      await lab.sleep(10_000);
      expect(runs.join(' ')).toBe('0,0 10,10 40,45 50,50 90,93 100,100');
    }));

  test('skips the tick of a dead process once a later one is due', () =>
    Laboratory.run(async (lab) => {
      const { ticks, note, join } = fleetOn(lab);
      const [first, second] = [await join(), await join()];
      await first.scheduler.scheduleAtFixedRate(
        's',
        (run) => (note(run), new Promise(() => {})),
        0,
        10,
        SECONDS,
      );
      await lab.sleep(1000);
      await second.scheduler.scheduleAtFixedRate('s', note, 0, 10, SECONDS);
      await lab.sleep(22_000);
      await first.zk.close();
      await lab.sleep(8000);
      expect(ticks()).toEqual([0, 20, 30]);
    }));

  test('counts a fixed delay from the end of each run', () =>
    Laboratory.run(async (lab) => {
      const { ticks, note, join } = fleetOn(lab);
      const fn = (run: ScheduledRun) => (note(run), lab.sleep(3000));
      for (const { scheduler } of [await join(HOUR_MS), await join()])
        await scheduler.scheduleWithFixedDelay('s', fn, 2, 5, SECONDS);
      await lab.sleep(30_000);
      expect(ticks()).toEqual([2, 10, 18, 26]);
    }));

  test('takes the period or the expression of the last call, in every process', () =>
    Laboratory.run(async (lab) => {
      const { ticks, note, join } = fleetOn(lab);
      const [stays, passes] = [await join(), await join()];
      await stays.scheduler.scheduleAtFixedRate('s', note, 0, 10, SECONDS);
      await lab.sleep(12_000);
      await (await passes.scheduler.scheduleAtFixedRate('s', note, 0, 4, SECONDS)).withdraw();
      await lab.sleep(8500);
      await (await passes.scheduler.scheduleCron('s', note, '19,30,50 * * * * *')).withdraw();
      await lab.sleep(35_000);
      expect(ticks()).toEqual([0, 10, 14, 18, 30, 50]);
    }));

  test('sends nothing between ticks, and costs a bystander a read and two looks at the clock for each', () =>
    Laboratory.run(async (lab) => {
      const { ticks, note, join } = fleetOn(lab);
      const requestsWith = async (replicas: number) => {
        const members = await Promise.all(Array.from({ length: replicas }, () => join()));
        for (const { scheduler } of members)
          await scheduler.scheduleAtFixedRate(`${replicas}`, note, 0, 50, SECONDS);
        await lab.sleep(1000);
        const before = lab.writes;
        await lab.sleep(48_000);
        expect(lab.writes).toBe(before);
        await lab.sleep(2000);
        await Promise.all(members.map(({ zk }) => zk.close()));
        return lab.writes - before;
      };
      const [alone, ofFive] = [await requestsWith(1), await requestsWith(5)];
      expect(ticks()).toHaveLength(4);
      expect(ofFive - alone).toBeLessThanOrEqual(4 * 2);
    }));

  test('keeps to a time zone as summer time begins', () =>
    Laboratory.run(async (lab) => {
      lab.leader.errorMs = Date.parse('2030-03-31T00:58:00Z') - lab.leader.wallClock();
      const { scheduler } = await fleetOn(lab).join();
      const ticks: string[] = [];
      const note = (run: ScheduledRun) => ticks.push(run.scheduledAt.toISOString());
      const schedule = await scheduler.scheduleCron('s', note, '30 2 * * *', { timezone: 'Europe/Oslo' });
      await lab.sleep(180_000);
      expect([ticks, await schedule.getDelay(MINUTES)]).toEqual([['2030-03-31T01:00:00.000Z'], 23 * 60 + 28]);
    }));
});

describe('a cron expression', () => {
  const stored = (expression: string, timezone: string, from: string) => {
    const since = Date.parse(`2030-${from}Z`);
    return { name: 's', timing: cronTiming(expression, timezone), since, endedAt: since };
  };
  const shown = (ms: number) => new Date(ms).toISOString().slice(5, 16);

  test.each([
    ['0 6 * * MON', 'UTC', '01-07T06:00', '01-14T06:00 01-21T06:00'],
    ['0 6 * * *', 'Europe/Oslo', '03-30T00:00', '03-30T05:00 03-31T04:00'],
    ['0 6 * * *', 'Europe/Oslo', '10-26T00:00', '10-26T04:00 10-27T05:00'],
    ['30 2 * * *', 'Europe/Oslo', '03-30T00:00', '03-30T01:30 03-31T01:00 04-01T00:30'],
    ['30 2 * * *', 'Europe/Oslo', '10-26T12:00', '10-27T00:30 10-28T01:30'],
    ['30 2,14 * * *', 'Europe/Oslo', '03-31T00:00', '03-31T01:00 03-31T12:30'],
    ['30 2,14 * * *', 'Europe/Oslo', '10-27T00:00', '10-27T00:30 10-27T13:30'],
    ['*/30 * * * *', 'Europe/Oslo', '03-31T00:00', '03-31T00:30 03-31T01:00 03-31T01:30'],
    ['*/30 * * * *', 'Europe/Oslo', '10-27T00:00', '10-27T00:30 10-27T01:00 10-27T01:30 10-27T02:00'],
    ['30 1 * * *', 'America/New_York', '11-03T00:00', '11-03T05:30 11-04T06:30'],
  ])('%s in %s ticks after %s at %s', (expression, timezone, from, expected) => {
    let schedule = stored(expression, timezone, from);
    const ticks = expected.split(' ').map(() => {
      const tick = nextTick(schedule);
      schedule = { ...schedule, ...finished(schedule, tick) };
      return shown(tick);
    });
    expect(ticks.join(' ')).toBe(expected);
  });

  test.each([
    ['* * * * * *', '12-24T18:00', '12-24T18:00'],
    ['30 2 * * *', '10-27T01:45', '10-27T00:30'],
    ['30 2 * * *', '03-31T01:10', '03-31T01:00'],
    ['*/30 * * * *', '10-27T01:10', '10-27T01:00'],
  ])('%s in Oslo, missed from New Year until %s, runs the tick of %s', (expression, now, expected) => {
    const schedule = stored(expression, 'Europe/Oslo', '01-01T00:00');
    expect(shown(tickToRun(schedule, Date.parse(`2030-${now}Z`)))).toBe(expected);
  });
});
