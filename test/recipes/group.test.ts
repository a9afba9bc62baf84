import { expect, test } from 'vitest';
import { Group, TimeoutError } from 'zookeeper-concurrent';
import { roundTrips, track, untilInLine } from '../support/waiting.js';
import { record } from '../support/recording.js';
import { onBothEnsembles, SHORT_SESSION, until } from '../support/world.js';
import { expectBadValuesRefused } from './fixtures.js';

onBothEnsembles((world) => {
  async function setUp(options = {}) {
    const [zk, other] = await Promise.all([world.connect(options), world.connect()]);
    const path = world.path();
    return { zk, other, path, mine: new Group(zk, path), theirs: new Group(other, path) };
  }

  test('members are listed by id with their data, until they leave or their client goes', async () => {
    const { zk, other, path, mine, theirs } = await setUp();
    using seen = record(theirs.members$);
    await mine.join('b/é', { port: 80 });
    const a = await mine.join('a');
    const both = [{ id: 'a' }, { id: 'b/é', data: { port: 80 } }];
    expect(await theirs.getMembers()).toEqual(both);
    await expect.poll(seen.latest).toEqual(both);
    await a.leave();
    await a.leave();
    expect(await theirs.getMembers()).toEqual(both.slice(1));
    await zk.close();
    await expect.poll(seen.latest).toEqual([]);
    await until(async () => !(await other.exists(path)));
  });

  test('a non-member waits for a size, and an id counts once', async () => {
    const { other, mine, theirs } = await setUp();
    const gathered = track(theirs.awaitSize(2));
    await using _a = await mine.join('a');
    await using _again = await mine.join('a');
    await expect(theirs.awaitSize(2, { timeout: 20 })).rejects.toBeInstanceOf(TimeoutError);
    await expect(theirs.awaitSize(0, { signal: AbortSignal.abort('enough') })).rejects.toBe('enough');
    await roundTrips(other);
    expect(gathered.settled).toBe(false);
    await using _b = await mine.join('b');
    expect(await gathered.outcome).toEqual([{ id: 'a' }, { id: 'b' }]);
  });

  test('a member that restarts quickly is listed throughout, with its newest data', async () => {
    const { zk, mine, theirs } = await setUp();
    await mine.join('a', 'old');
    using seen = record(theirs.members$);
    await seen.started();
    await using _restarted = await theirs.join('a', 'new');
    await zk.close();
    await theirs.getMembers();
    await expect.poll(() => seen.values).toEqual(['old', 'new'].map((data) => [{ id: 'a', data }]));
  });

  test('after an expiry a member joins again, without displacing a newer join of its id', async () => {
    const { zk, other, path, mine, theirs } = await setUp(SHORT_SESSION);
    await using _alone = await mine.join('a', 'old');
    await using _replaced = await mine.join('b', 'old');
    await using _newer = await theirs.join('b', 'new');
    await world.expire(zk);
    await untilInLine(other, path, 3);
    await expect
      .poll(() => theirs.getMembers())
      .toEqual([
        { id: 'a', data: 'old' },
        { id: 'b', data: 'new' },
      ]);
  });

  test('bad data is refused, and nothing is written', async () => {
    const { zk, path, mine } = await setUp();
    await expectBadValuesRefused((value) => mine.join('a', value));
    expect(await zk.exists(path)).toBeNull();
  });
});
