/** Tests of `explore`, for whichever runner gives its `test`. */
const assert = require('node:assert/strict');
const { stat } = require('node:fs/promises');
const library = require('zookeeper-concurrent');
const { ExplorationError, explore } = require('zookeeper-concurrent/testing');
const tour = require('../tour.js');
const expected = require('../tour.json');

const { Mutex, TimeUnit } = library;
const fails = (scenario, message) =>
  assert.rejects(
    explore(scenario),
    (error) => error instanceof ExplorationError && message.test(error.message),
  );

module.exports = function suite(test) {
  test('the tour passes', async () => {
    const scenario = async (world) =>
      assert.equal(JSON.stringify(await tour(library, world.connect)), JSON.stringify(expected));
    await explore(scenario, { runs: 5 });
  });

  test('a deadlock is found', () =>
    fails(async (world) => {
      const both = async (first, second) => {
        const zk = await world.connect();
        await new Mutex(zk, first).withLock(async () => {
          await TimeUnit.MINUTES.sleep(1);
          await new Mutex(zk, second).withLock(() => {});
        });
      };
      await Promise.all([both('/x', '/y'), both('/y', '/x')]);
    }, /deadlock: client-\d holds \/. and waits for/));

  test('a real or faked timer is refused', () =>
    fails(() => new Promise((resolve) => setTimeout(resolve, 5)), /real timers or I\/O/));

  test('I/O is refused', () => fails(() => stat(__filename), /real timers or I\/O/));

  test('an unhandled rejection fails the run, and not the test', () =>
    fails(async (world) => {
      void Promise.reject(new Error('stray'));
      await world.sleep(1);
    }, /unhandled: Error: stray/));

  test('a call that is left waiting does no harm', () =>
    explore(
      async (world) => {
        const lock = new Mutex(await world.connect(), '/lock');
        await lock.lock();
        void lock.lock();
      },
      { runs: 5 },
    ));
};
