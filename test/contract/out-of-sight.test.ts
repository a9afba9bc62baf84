/** Where the library cannot see who awaits a call, the call never enters, and never hangs. */
import { AsyncLocalStorage } from 'node:async_hooks';
import { tracingChannel } from 'node:diagnostics_channel';
import { Readable, Writable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { callbackify, promisify } from 'node:util';
import { runInThisContext } from 'node:vm';
import { transformSync } from 'esbuild';
import PQueue from 'p-queue';
import { defer, firstValueFrom } from 'rxjs';
import { describe, expect, onTestFinished, test } from 'vitest';
import { IllegalMonitorStateError, ReentrantLock, Task } from 'zookeeper-concurrent';
import { onBothEnsembles, until } from '../support/world.js';
import { gate, track, untilQueued, warningsAbout } from '../support/waiting.js';
import { lockAround, OWNERS } from './holders.js';

const ADVICE = /(?=.*hold\.run)(?=.*Task\.run)/;

const downlevelled = runInThisContext(
  transformSync('(async (call) => await call())', { target: 'es2016' }).code,
);

/** Each gives the result of `call`, which it awaits in a way that leaves no trace. */
const WRAPPERS = Object.entries({
  'a callback': (call) => new Promise((resolve, reject) => call().then((result) => resolve(result), reject)),
  'p-queue': (call) => new PQueue({ concurrency: 1 }).add(call),
  pipeline: async (call) => {
    let result;
    const write = (_chunk, _encoding, done) => call().then((it) => ((result = it), done()), done);
    await pipeline(Readable.from(['chunk']), new Writable({ write }));
    return result;
  },
  RxJS: (call) => firstValueFrom(defer(call)),
  'a promise with two handlers': (call) => {
    const promise = call();
    promise.catch(() => {});
    return promise;
  },
  'a promisified function': (call) => promisify(callbackify(async () => await call()))(),
  'code compiled for ES2016': downlevelled,
  'a tracer that ends its span on the side': (call) => {
    const promise = call();
    promise.then(endSpan, endSpan);
    return promise;
  },
});

function endSpan() {}

/** As OpenTelemetry does it: the callback runs in a context of its own, and ends the span itself. */
const activeSpan = new AsyncLocalStorage();
const startActiveSpan = (name, fn) => activeSpan.run(name, fn, { end: endSpan });

onBothEnsembles((world) => {
  describe.each(OWNERS)('inside $how', ({ holding }) => {
    test.each(WRAPPERS)('hold.run re-enters through %s', async (_, wrap) => {
      const lock = new ReentrantLock(await world.connect(), world.path());
      const nested = () => lock.withLock(() => lock.getHoldCount());
      expect(await holding(lock, (hold) => wrap(() => hold.run(nested)))).toBe(3);
    });

    test('a job in a queue that the holder does not wait for runs after the hold', async () => {
      const lock = new ReentrantLock(await world.connect(), world.path());
      const queue = new PQueue();
      const steps: string[] = [];
      await holding(lock, async () => {
        void queue.add(() => lock.withLock(() => steps.push('job')));
        await untilQueued(lock, 1);
        steps.push('the hold ends');
      });
      await queue.onIdle();
      expect(steps).toEqual(['the hold ends', 'job']);
    });

    test('a call re-enters through startActiveSpan, and stays in its span', async () => {
      const lock = new ReentrantLock(await world.connect(), world.path());
      const traced = (call) =>
        startActiveSpan('span', async (span) => {
          try {
            return await call();
          } finally {
            span.end();
          }
        });
      const nested = () => lock.withLock(() => [lock.getHoldCount(), activeSpan.getStore()]);
      expect(await holding(lock, () => traced(nested))).toEqual([2, 'span']);
    });

    test('a call re-enters through tracePromise, with a subscriber or none', async () => {
      const lock = new ReentrantLock(await world.connect(), world.path());
      const channel = tracingChannel('out-of-sight');
      const traced = () => channel.tracePromise(() => lock.withLock(() => lock.getHoldCount()), {});
      expect(await holding(lock, traced)).toBe(2);
      const subscriber: any = { start: endSpan, asyncEnd: endSpan };
      channel.subscribe(subscriber);
      onTestFinished(() => channel.unsubscribe(subscriber));
      expect(await holding(lock, traced)).toBe(2);
    });
  });

  // All that must sit out the 5 s do so together.
  test('after 5 s behind one enclosing hold a call is refused, while others go on waiting', async () => {
    const zk = await world.connect();
    const cases: Promise<unknown>[] = [];
    const check = (run, fair = false, path = world.path()) =>
      cases.push(run(new ReentrantLock(zk, path, { fair }), path));
    const expectRefusal = async (name, call) => {
      const startMs = performance.now();
      const error = await track(call()).outcome;
      expect(error, name).toBeInstanceOf(IllegalMonitorStateError);
      expect(error.message, name).toMatch(ADVICE);
      expect(performance.now() - startMs, name).toBeGreaterThanOrEqual(5000);
    };
    const inTimer = (call) =>
      new Promise((resolve, reject) => setTimeout(() => call().then((it) => resolve(it), reject)));
    const pastTheLimit = () => sleep(5400);

    for (const { holding } of OWNERS) {
      for (const [index, [name, wrap]] of [...WRAPPERS, ['a timer', inTimer] as const].entries()) {
        const refused = (lock) => async () => {
          await expectRefusal(name, () => wrap(() => lock.withLock(() => 'ran')));
          expect([await lock.getQueueLength(), lock.getHoldCount()], name).toEqual([0, 1]);
        };
        check((lock) => holding(lock, refused(lock)), index % 2 === 0);
      }
      check((lock) =>
        holding(lock, async (hold) => {
          const { fencingToken } = hold;
          await expectRefusal('a condition', () => inTimer(() => lock.newCondition().await()));
          expect([hold.isValid(), hold.fencingToken]).toEqual([true, fencingToken]);
        }),
      );
      check((lock) =>
        holding(lock, (hold) =>
          lock.withLock(() =>
            expectRefusal("an outer hold's run", () => inTimer(() => hold.run(() => 'ran'))),
          ),
        ),
      );
      check(async (lock) => {
        let patient: Promise<unknown> | undefined;
        await holding(lock, () => ((patient = Task.run(() => lock.withLock(() => 'ran'))), pastTheLimit()));
        expect(await patient).toBe('ran');
      });
      check(async (lock) => {
        const siblings = (hold) =>
          Promise.all([hold.run(pastTheLimit), hold.run(() => 'ran'), lock.withLock(() => 'ran')]);
        expect(await holding(lock, siblings)).toEqual([undefined, 'ran', 'ran']);
      });
    }
    check((lock) =>
      Task.run(async () => {
        const finish = gate();
        void inTimer(() => lockAround(lock, () => finish.opened));
        await until(() => lock.isLocked());
        await expectRefusal("a handler's hold", () => lock.lock());
        finish.open();
      }),
    );
    check(async (lock, path) => {
      const warnings = warningsAbout(path);
      const branches = () => Promise.all([lockAround(lock, pastTheLimit), lockAround(lock, () => 'ran')]);
      expect(await Task.run(branches)).toEqual([undefined, 'ran']);
      expect(warnings).toEqual([expect.stringContaining('Branches take turns')]);
    });
    check(async (lock) => {
      const handlers = () =>
        Promise.all([1, 2, 3].map(() => inTimer(() => lockAround(lock, () => sleep(2700)))));
      expect(await Task.run(handlers), 'each hold has its own 5 s').toHaveLength(3);
    });
    await Promise.all(cases);
  }, 60_000);
});
