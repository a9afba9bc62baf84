/** test/simulation/schedules.test.ts has what needs an exact clock. */
import { AsyncLocalStorage } from 'node:async_hooks';
import { setTimeout } from 'node:timers/promises';
import { inspect } from 'node:util';
import { describe, expect, test } from 'vitest';
import {
  AtomicLong,
  ClosedError,
  DestroyedError,
  HoldLostError,
  MismatchError,
  ScheduledExecutorService,
  TimeUnit,
  type ScheduledRun,
} from 'zookeeper-concurrent';
import { gate, roundTrips, track, warningsAbout } from '../support/waiting.js';
import { aborted, unreadable } from '../support/workers.js';
import { onBothEnsembles, SHORT_SESSION, until } from '../support/world.js';

const { MILLISECONDS, MINUTES, HOURS } = TimeUnit;
const idle = () => {};
/** In the millisecond of one tick, the next is still a whole period away. */
const nextMillisecond = (nowMs = Date.now()) => until(() => Date.now() > nowMs);

onBothEnsembles((world) => {
  describe('a ScheduledExecutorService', () => {
    async function setUp(count = 2, options?) {
      const clients = await world.clients(count, options);
      const path = world.path();
      return { clients, path, schedulers: clients.map((zk) => new ScheduledExecutorService(zk, path)) };
    }

    test('runs each tick in one replica, one at a time, with rising tokens and a hold that guards writes', async () => {
      const { clients, path, schedulers } = await setUp(3);
      const runs: ScheduledRun[] = [];
      let [running, peak] = [0, 0];
      const schedules = await Promise.all(
        schedulers.map((scheduler, i) => {
          const counter = new AtomicLong(clients[i], `${path}/count`);
          const fn = async (run: ScheduledRun) => {
            runs.push(run);
            peak = Math.max(peak, ++running);
            await counter.incrementAndGet({ ifHeld: run.hold });
            running--;
          };
          return scheduler.scheduleAtFixedRate('a/b ~', fn, 0, 10, MILLISECONDS);
        }),
      );
      await until(() => runs.length >= 8);
      await Promise.all(schedules.map((schedule) => schedule.withdraw()));
      for (const [i, { scheduledAt, hold }] of runs.slice(1).entries()) {
        const gapMs = +scheduledAt - +runs[i].scheduledAt;
        expect([gapMs > 0, gapMs % 10, hold.fencingToken > runs[i].hold.fencingToken]).toEqual([
          true,
          0,
          true,
        ]);
      }
      expect([peak, runs.some(({ hold }) => hold.isValid())]).toEqual([1, false]);
      expect(await new AtomicLong(clients[0], `${path}/count`).get()).toBe(BigInt(runs.length));
    });

    test('ticks by a cron expression with seconds', async () => {
      const { schedulers } = await setUp(1);
      const ran = gate<Date>();
      const schedule = await schedulers[0].scheduleCron(
        'c',
        (run) => ran.open(run.scheduledAt),
        '* * * * * *',
      );
      expect((await ran.opened).getMilliseconds()).toBe(0);
      await schedule.withdraw();
    });

    test('does not run a finished tick again after a restart, and takes the latest period', async () => {
      const { clients, schedulers } = await setUp();
      const ran = gate();
      const first = await schedulers[0].scheduleAtFixedRate('s', ran.open, 0, 1, HOURS);
      await ran.opened;
      await first.withdraw();
      await clients[0].close();
      await nextMillisecond();
      const reruns: unknown[] = [];
      const second = await schedulers[1].scheduleAtFixedRate('s', (run) => reruns.push(run), 0, 1, HOURS);
      expect(await second.getDelay(MINUTES)).toBe(59);
      const third = await schedulers[1].scheduleWithFixedDelay('s', (run) => reruns.push(run), 0, 3, HOURS);
      expect([await second.getDelay(MINUTES), await third.getDelay(HOURS), reruns]).toEqual([179, 2, []]);
      await Promise.all([second.withdraw(), third.withdraw()]);
    });

    test.each(['expires', 'closes'])(
      'reruns the tick of a process that %s, after aborting it',
      async (how) => {
        const { clients, schedulers } = await setUp(2, how === 'expires' ? SHORT_SESSION : {});
        const [began, reran] = [gate<ScheduledRun>(), gate<[ScheduledRun, boolean]>()];
        const errors: unknown[] = [];
        const stuck = (run: ScheduledRun) => (began.open(run), aborted(run.signal));
        const first = await schedulers[0].scheduleAtFixedRate('s', stuck, 0, 1, HOURS, {
          onError: (error) => errors.push(error),
        });
        const lost = await began.opened;
        const rerun = (run: ScheduledRun) => reran.open([run, lost.signal.aborted]);
        const second = await schedulers[1].scheduleAtFixedRate('s', rerun, 0, 1, HOURS);
        if (how === 'expires') world.partition(clients[0]);
        else await clients[0].close();
        const [run, wasAborted] = await reran.opened;
        expect([run.scheduledAt, wasAborted]).toEqual([lost.scheduledAt, true]);
        expect(run.hold.fencingToken).toBeGreaterThan(lost.hold.fencingToken);
        expect(errors).toEqual(how === 'expires' ? [expect.any(HoldLostError)] : []);
        await Promise.all([first.withdraw(), second.withdraw()]);
      },
    );

    test('reruns its own tick if the function returned only after the hold was lost', async () => {
      const { clients, schedulers } = await setUp(1, SHORT_SESSION);
      const ticks: Date[] = [];
      const fn = (run: ScheduledRun) => ticks.push(run.scheduledAt) === 1 && aborted(run.signal);
      const schedule = await schedulers[0].scheduleAtFixedRate('s', fn, 0, 1, HOURS, { onError: idle });
      await until(() => ticks.length === 1);
      await world.expire(clients[0]);
      await until(() => ticks.length === 2);
      await schedule.withdraw();
      expect(ticks[1]).toEqual(ticks[0]);
    });

    test('goes on after a throw, which goes to onError or else becomes a warning', async () => {
      const { path, schedulers } = await setUp(1);
      const warnings = warningsAbout(path);
      const heard: [unknown, number][] = [];
      const fail = () => Promise.reject(new Error('no luck'));
      const onError = (error: unknown, run: ScheduledRun) => heard.push([error, +run.scheduledAt]);
      const schedules = [
        await schedulers[0].scheduleWithFixedDelay('heard', fail, 0, 1, MILLISECONDS, { onError }),
        await schedulers[0].scheduleAtFixedRate('unheard', fail, 0, 1, HOURS),
      ];
      await until(() => heard.length >= 3 && warnings.length > 0);
      await Promise.all(schedules.map((schedule) => schedule.withdraw()));
      expect(heard[0][0]).toEqual(new Error('no luck'));
      expect(new Set(heard.map(([, tick]) => tick)).size).toBe(heard.length);
      expect(warnings).toEqual([expect.stringMatching(/unheard.*no luck/)]);
    });

    test('finishes a tick that throws something whose fields cannot be read', async () => {
      const { path, schedulers } = await setUp(1);
      const warnings = warningsAbout(path);
      let runs = 0;
      const fail = () => (runs++, nextMillisecond().then(() => Promise.reject(unreadable())));
      const schedule = await schedulers[0].scheduleAtFixedRate('s', fail, 0, 1, HOURS);
      await until(() => warnings.length > 0 || runs > 1);
      await schedule.withdraw();
      expect([runs, await schedule.getDelay(MINUTES)]).toEqual([1, 59]);
    });

    test.each(['unschedule', 'close'])(
      'reports no failure of a run that heeds its signal on %s',
      async (how) => {
        const { clients, schedulers } = await setUp();
        const began = gate();
        const errors: unknown[] = [];
        const nap = ({ signal }: ScheduledRun) => (began.open(), setTimeout(60_000, null, { signal }));
        const onError = (error: unknown) => errors.push(error);
        const schedule = await schedulers[0].scheduleAtFixedRate('s', nap, 0, 1, HOURS, { onError });
        await began.opened;
        await (how === 'close' ? clients[0].close() : schedulers[1].unschedule('s'));
        await schedule.withdraw();
        expect(errors).toEqual([]);
      },
    );

    test('withdraws one process, after its run or from inside it, and the others go on', async () => {
      const { clients, schedulers } = await setUp();
      const [began, finish, withdrawn] = [gate(), gate(), gate()];
      const who: string[] = [];
      const slow = () => (who.push('first'), began.open(), finish.opened);
      const first = await schedulers[0].scheduleAtFixedRate('s', slow, 0, 5, MILLISECONDS);
      await began.opened;
      const once = async () => (who.push('second'), await second.withdraw(), withdrawn.open());
      const second = await schedulers[1].scheduleAtFixedRate('s', once, 0, 5, MILLISECONDS);
      const withdrawal = track(first.withdraw());
      await roundTrips(clients[0]);
      expect(withdrawal.settled).toBe(false);
      finish.open();
      await Promise.all([withdrawal.outcome, withdrawn.opened]);
      await second.withdraw();
      expect(who).toEqual(['first', 'second']);
    });

    test('unschedules a name everywhere, and its next life waits for the run that is left', async () => {
      const { clients, path, schedulers } = await setUp();
      expect([await schedulers[1].unschedule('s'), await clients[1].exists(path)]).toEqual([false, null]);
      const [began, finish, next] = [gate<ScheduledRun>(), gate(), gate()];
      const old = await schedulers[0].scheduleAtFixedRate(
        's',
        (run) => (began.open(run), finish.opened),
        0,
        1,
        HOURS,
      );
      const { signal } = await began.opened;
      expect([await schedulers[1].unschedule('s'), await schedulers[1].unschedule('s')]).toEqual([
        true,
        false,
      ]);
      expect(await aborted(signal)).toBeInstanceOf(DestroyedError);
      await expect(old.getDelay(MINUTES)).rejects.toThrow(DestroyedError);
      await schedulers[1].scheduleAtFixedRate('s', next.open, 0, 1, HOURS);
      const ran = track(next.opened);
      await roundTrips(clients[1]);
      expect(ran.settled).toBe(false);
      finish.open();
      await ran.outcome;
      await schedulers[0].unschedule('s');
    });

    test('lets a drain finish and record the running tick, and start no other', async () => {
      const { clients, schedulers } = await setUp();
      const [began, finish] = [gate<ScheduledRun>(), gate()];
      await schedulers[0].scheduleAtFixedRate('s', (run) => (began.open(run), finish.opened), 0, 1, HOURS);
      const { signal } = await began.opened;
      await nextMillisecond();
      const closing = track(clients[0].close({ drain: 60_000 }));
      const late: unknown[] = [];
      await schedulers[0].scheduleAtFixedRate('late', (run) => late.push(run), 0, 1, HOURS);
      await roundTrips(clients[1]);
      expect([closing.settled, signal.aborted]).toEqual([false, false]);
      finish.open();
      await closing.outcome;
      const schedule = await schedulers[1].scheduleAtFixedRate('s', idle, 0, 1, HOURS);
      expect([await schedule.getDelay(MINUTES), late]).toEqual([59, []]);
      await schedule.withdraw();
      await expect(schedulers[0].scheduleCron('s', idle, '@daily')).rejects.toThrow(ClosedError);
    });

    test("runs in its caller's async context", async () => {
      const { schedulers } = await setUp(1);
      const [store, ran] = [new AsyncLocalStorage<string>(), gate()];
      const fn = () => ran.open(store.getStore());
      const schedule = await store.run('mine', () => schedulers[0].scheduleAtFixedRate('s', fn, 0, 1, HOURS));
      expect(await ran.opened).toBe('mine');
      await schedule.withdraw();
    });

    test('on destroy() ends its schedules and leaves nothing, and shares its path with no other kind', async () => {
      const { clients, path, schedulers } = await setUp();
      await schedulers[0].scheduleCron('s', idle, '0 6 29 2 *');
      await expect(new AtomicLong(clients[1], path).set(1)).rejects.toThrow(MismatchError);
      await schedulers[1].destroy();
      await expect(schedulers[0].scheduleCron('s', idle, '@daily')).rejects.toThrow(DestroyedError);
      await expect.poll(() => clients[0].exists(path)).toBeNull();
      expect(inspect(schedulers[0])).toBe(`ScheduledExecutorService { path: '${path}' }`);
    });

    test('refuses bad arguments, and stores nothing', async () => {
      const { clients, path, schedulers } = await setUp(1);
      const it: any = schedulers[0];
      for (const [call, kind, text] of [
        [() => it.scheduleAtFixedRate('', idle, 0, 1, HOURS), RangeError, 'name'],
        [() => it.scheduleAtFixedRate('s', 'fn', 0, 1, HOURS), TypeError, 'fn'],
        [() => it.scheduleAtFixedRate('s', idle, 0, 0, HOURS), RangeError, 'period'],
        [() => it.scheduleAtFixedRate('s', idle, NaN, 1, HOURS), RangeError, 'initialDelay'],
        [() => it.scheduleAtFixedRate('s', idle, 0, 1), TypeError, 'unit'],
        [() => it.scheduleWithFixedDelay('s', idle, 0, Infinity, HOURS), RangeError, 'delay'],
        [() => it.scheduleWithFixedDelay('s', idle, 0, 1, HOURS, { timezone: 'UTC' }), TypeError, 'timezone'],
        [() => it.scheduleCron('s', idle, '* * *'), RangeError, 'five fields or six'],
        [() => it.scheduleCron('s', idle, '61 * * * *'), RangeError, 'minute'],
        [() => it.scheduleCron('s', idle, '0 0 30 2 *'), RangeError, 'no tick'],
        [() => it.scheduleCron('s', idle, '2031-01-01T00:00:00'), RangeError, 'expression'],
        [() => it.scheduleCron('s', idle, '@daily', { timezone: 'Mars/Olympus' }), RangeError, 'timezone'],
        [() => it.scheduleCron('s', idle, '@daily', { onError: 1 }), TypeError, 'onError'],
        [() => it.unschedule(), TypeError, 'name'],
        [async () => new it.constructor(clients[0], path, { timezone: 'UTC' }), TypeError, 'no options'],
      ] as const) {
        const error = await track(call()).outcome;
        expect([error.constructor, error.message], String(call)).toEqual([
          kind,
          expect.stringContaining(text),
        ]);
      }
      expect(await clients[0].exists(path)).toBeNull();
    });
  });
});
