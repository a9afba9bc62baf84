import { concatMap } from 'rxjs';
import { expect, test } from 'vitest';
import { DestroyedError, MismatchError, Topic } from 'zookeeper-concurrent';
import { duringCut, duringExpiry, record, upTo } from '../support/recording.js';
import { onBothEnsembles, SHORT_SESSION } from '../support/world.js';
import { expectBadValuesRefused, folderOf, TEXT } from './fixtures.js';

onBothEnsembles((world) => {
  async function setUp(options = {}) {
    const [zk, other] = await Promise.all([world.connect(), world.connect()]);
    const path = world.path();
    return { zk, other, path, topic: new Topic(zk, path, options), remote: new Topic(other, path, options) };
  }

  test('a subscriber gets every later message, repeats included, although another is stuck', async () => {
    const { topic, remote } = await setUp();
    await remote.publish('earlier');
    using _stuck = record(topic.messages$.pipe(concatMap(() => new Promise(() => undefined))));
    using seen = record(topic.messages$);
    await topic.ready();
    for (const message of ['a', 'a', null]) await remote.publish(message);
    await expect.poll(() => seen.values).toEqual(['a', 'a', null]);
  });

  test('ready() holds for the next subscriber, and a second ready() does not undo it', async () => {
    const { topic, remote } = await setUp();
    await topic.ready();
    await remote.publish('a');
    await topic.ready();
    using seen = record(topic.messages$);
    await expect.poll(() => seen.values).toEqual(['a']);
  });

  test('1,000 messages from four publishers reach every subscriber once, in one order, across cuts and expiry', async () => {
    const path = world.path();
    const publishers = await world.clients(4);
    const [steady, cut, doomed] = await Promise.all([
      world.connect(),
      world.connect(),
      world.connect(SHORT_SESSION),
    ]);
    const topics = [steady, cut, doomed].map((zk) => new Topic<number>(zk, path));
    const seen = topics.map(({ messages$ }) => record(messages$));
    await Promise.all(topics.map((topic) => topic.ready()));
    const burst = (from: number) =>
      Promise.all(
        publishers.map(async (zk, n) => {
          const topic = new Topic(zk, path);
          for (const i of upTo(125)) {
            const published = topic.publish(n * 250 + from + i);
            if (i === 20 * (n + 1)) await duringCut(world, zk);
            await published;
          }
        }),
      );
    await duringCut(world, cut, () => burst(0));
    await duringExpiry(world, doomed, () => burst(125));

    await expect.poll(() => seen.map(({ values }) => values.length)).toEqual([1000, 1000, 1000]);
    const order = seen[0]!.values;
    expect(upTo(4).flatMap((n) => order.filter((i) => Math.floor(i / 250) === n))).toEqual(upTo(1000));
    for (const { values, stop } of seen) {
      expect(values).toEqual(order);
      stop();
    }
  });

  test('only `retain` messages are stored: that far behind is safe, and further is an error', async () => {
    const { zk, other, path, topic, remote } = await setUp({ retain: 5 });
    using seen = record(topic.messages$);
    await topic.ready();
    const publish = (count: number) => Promise.all(upTo(count).map((i) => remote.publish(i)));
    await duringCut(world, zk, () => publish(5));
    await expect.poll(() => seen.values).toEqual(upTo(5));
    await duringCut(world, zk, () => publish(6));
    await expect.poll(() => seen.error).toMatchObject({ code: 'FELL_BEHIND', path });
    expect(seen.values).toEqual(upTo(5));
    expect(await other.getChildren(`${await folderOf(other, path)}/messages`)).toHaveLength(5);
    await expect(new Topic(zk, path, { retain: 6 }).publish(0)).rejects.toBeInstanceOf(MismatchError);
  });

  test('an undecodable message fails only the subscriber who cannot read it, and destroy() fails the rest', async () => {
    const { zk, path, topic } = await setUp();
    const text = new Topic(zk, path, { codec: TEXT });
    using json = record(topic.messages$);
    using raw = record(text.messages$);
    await Promise.all([topic.ready(), text.ready()]);
    await text.publish('not json');
    await expect.poll(() => [json.error, raw.values]).toEqual([expect.any(MismatchError), ['not json']]);
    await topic.destroy();
    await expect.poll(() => raw.error).toBeInstanceOf(DestroyedError);
  });

  test('a message deleted from outside does not stop publishing when its turn to go comes', async () => {
    const { zk, path, topic } = await setUp({ retain: 1 });
    await topic.publish('deleted');
    await zk.delete(`${await folderOf(zk, path)}/messages/0`);
    using seen = record(topic.messages$);
    await topic.ready();
    await topic.publish('next');
    await expect.poll(() => seen.values).toEqual(['next']);
  });

  test('a bad message is refused, and nothing is written', async () => {
    const { zk, path, topic } = await setUp();
    await expectBadValuesRefused((value) => topic.publish(value));
    expect(await zk.exists(path)).toBeNull();
  });
});
