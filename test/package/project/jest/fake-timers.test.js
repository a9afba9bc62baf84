/** It runs as it is, and again with `fakeTimers.enableGlobally`, which fakes the timers before the library loads. */
const library = require('zookeeper-concurrent');
const { MemoryEnsemble } = require('zookeeper-concurrent/testing');
const tour = require('../tour.js');
const expected = require('../tour.json');

const { AtomicLong, ReentrantLock, Semaphore, TimeoutError, TimeUnit } = library;

const isFakedAtLoad = 'clock' in setTimeout;

test('the timers were faked before the library loaded, if that was asked for', () => {
  expect(isFakedAtLoad).toBe('FAKED_AT_LOAD' in globalThis);
});

describe.each(['before', 'after'])('with the timers faked %s connecting', (when) => {
  let ensemble, a, b;

  beforeEach(async () => {
    if (when === 'before') jest.useFakeTimers();
    else jest.useRealTimers();
    ensemble = new MemoryEnsemble();
    [a, b] = [await ensemble.connect(), await ensemble.connect()];
    if (when === 'after') jest.useFakeTimers();
  });
  afterEach(() => Promise.all([a.close(), b.close()]));

  test('the tour ends although the clock never moves', async () => {
    expect(await tour(library, () => ensemble.connect())).toStrictEqual(expected);
  });

  test('a contended counter counts', async () => {
    const counters = [a, b].map((zk) => new AtomicLong(zk, '/counter'));
    const count = async (counter) => {
      for (let i = 0; i < 20; i++) await counter.incrementAndGet();
    };
    await Promise.all(counters.map(count));
    expect(await counters[0].get()).toBe(40n);
  });

  test('a timeout passes when the clock is advanced, and no sooner', async () => {
    const hold = await new ReentrantLock(a, '/lock').lock();
    const lock = new ReentrantLock(b, '/lock');
    const outcomes = [];
    const attempts = [
      lock.tryLock(2, TimeUnit.SECONDS).then((got) => outcomes.push(got)),
      lock.withLock(() => {}, { timeout: 3000 }).catch((error) => outcomes.push(error)),
    ];
    await jest.advanceTimersByTimeAsync(1999);
    expect(outcomes).toEqual([]);
    await jest.advanceTimersByTimeAsync(1001);
    await Promise.all(attempts);
    expect(outcomes).toEqual([false, expect.any(TimeoutError)]);
    expect(hold.isValid()).toBe(true);
  });

  test('a timeout passes when the clock is advanced in one synchronous step', async () => {
    await new ReentrantLock(a, '/lock').lock();
    const attempt = new ReentrantLock(b, '/lock').tryLock(2, TimeUnit.SECONDS);
    jest.advanceTimersByTime(2000);
    expect(await attempt).toBe(false);
  });

  test('a long wait for permits, which goes through p-queue, ends with the release', async () => {
    const hold = await new Semaphore(a, '/permits', 1).acquire();
    const waiting = [1, 2].map((n) =>
      new Semaphore(b, '/permits', 1, { fair: true }).withPermits(1, () => n),
    );
    await jest.advanceTimersByTimeAsync(5000);
    await hold.release();
    expect(await Promise.all(waiting)).toEqual([1, 2]);
  });

  test('a hold that is lost with its session goes to the next in line', async () => {
    const hold = await new ReentrantLock(a, '/lock').lock();
    const next = new ReentrantLock(b, '/lock').withLock(() => hold.signal.aborted);
    ensemble.expire(a);
    expect(await next).toBe(true);
  });
});
