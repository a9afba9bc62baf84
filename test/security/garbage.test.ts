/** Whatever someone has written into our nodes gives an error or is ignored: no crash, no spin, no grant. */
import fc from 'fast-check';
import { firstValueFrom } from 'rxjs';
import { describe, expect, test } from 'vitest';
import {
  AtomicLong,
  AtomicReference,
  BlockingQueue,
  CoordinationError,
  CountDownLatch,
  CyclicBarrier,
  Group,
  LeaderElection,
  MismatchError,
  Semaphore,
  TimeoutError,
  TimeUnit,
  Topic,
  type Client,
} from 'zookeeper-concurrent';
import { CLAIMS } from '../faults/claims.js';
import { untilInLine } from '../support/waiting.js';
import { started } from '../faults/calls.js';
import { until, useRealWorld } from '../support/world.js';

const world = useRealWorld();
const { SECONDS } = TimeUnit;
const SPINNING = 300;
const UUID = '00000000-0000-4000-8000-000000000000';

type Call = () => Promise<unknown>;

/** Checks a property with one client, and a new path for each run. */
async function forAll<T>(
  garbage: fc.Arbitrary<T>,
  numRuns: number,
  check: (value: T, zk: Client, path: string) => Promise<void>,
) {
  const zk = await world.connect();
  const property = fc.asyncProperty(garbage, (value) => check(value, zk, world.path()));
  await fc.assert(property, { seed: 2181, numRuns, endOnFailure: true });
}

/** Gives the call's result, or the library's own error. Any other error, or a flood of requests, fails. */
async function outcomeOf(zk: Client, call: Call): Promise<unknown> {
  const proxy = world.proxyOf(zk);
  proxy.clearLog();
  const spin = proxy.holdRequest(() => true, SPINNING);
  try {
    return await Promise.race([call(), spin.reached.then(() => expect.unreachable(`${String(call)} spins`))]);
  } catch (error) {
    if (error instanceof CoordinationError) return error;
    throw error;
  } finally {
    spin.release();
  }
}

function isJson(data: Buffer): boolean {
  try {
    JSON.parse(data.toString());
    return true;
  } catch {
    return false;
  }
}

const bytes = fc.uint8Array({ maxLength: 40 }).map((raw) => Buffer.from(raw));
const notJson = bytes.filter((data) => !isJson(data));
const anyData = fc.oneof(bytes, fc.json());

const folderOf = async (zk: Client, path: string) =>
  `${path}/~${JSON.parse((await zk.getData(`${path}/~state`))!.data.toString()).id}`;

/** The calls of each kind of cell. The first creates it, and none waits. */
const CELLS: Record<string, (zk: Client, path: string) => Call[]> = {
  'leased permits'(zk, path) {
    const semaphore = new Semaphore(zk, path, 2);
    return [
      () => semaphore.setPermits(2),
      () => semaphore.availablePermits(),
      async () => (await semaphore.tryHold())?.release(),
      () => semaphore.setPermits(3),
      () => firstValueFrom(semaphore.state$),
    ];
  },
  'ownerless permits'(zk, path) {
    const semaphore = new Semaphore(zk, path, 2, { leased: false });
    return [() => semaphore.release(), () => semaphore.tryAcquire(), () => semaphore.drainPermits()];
  },
  'a latch'(zk, path) {
    const latch = new CountDownLatch(zk, path, 3);
    return [() => latch.countDown(), () => latch.await(0, SECONDS), () => latch.countDown({ id: 'a' })];
  },
  'a barrier'(zk, path) {
    const barrier = new CyclicBarrier(zk, path, 1);
    return [() => barrier.await(0, SECONDS), () => barrier.isBroken(), () => barrier.reset()];
  },
  'an AtomicLong'(zk, path) {
    const counter = new AtomicLong(zk, path);
    return [() => counter.incrementAndGet(), () => counter.set(1), () => firstValueFrom(counter.value$)];
  },
  'an AtomicReference'(zk, path) {
    const reference = new AtomicReference(zk, path, 'a');
    return [() => reference.get(), () => reference.compareAndSet('a', 'b')];
  },
  'a queue'(zk, path) {
    const queue = new BlockingQueue(zk, path);
    return [() => queue.offer('a'), () => queue.peek(), () => queue.poll(), () => queue.poll(0, SECONDS)];
  },
  'a topic'(zk, path) {
    const topic = new Topic(zk, path);
    return [() => topic.publish('a'), () => topic.ready()];
  },
};

describe.each(Object.entries(CELLS))('the state of %s', (_kind, callsOf) => {
  /** Gives the outcomes of an object that attached before the damage, and of one that came after. */
  async function afterDamage(zk: Client, path: string, damage: (record: object) => string | Buffer) {
    const attached = callsOf(zk, path);
    await attached[0]!();
    const data = damage(JSON.parse((await zk.getData(`${path}/~state`))!.data.toString()));
    const { version } = await zk.setData(`${path}/~state`, data);
    const outcomes: unknown[] = [];
    for (const call of [...attached, ...callsOf(zk, path)]) outcomes.push(await outcomeOf(zk, call));
    return { outcomes, writes: (await zk.getData(`${path}/~state`))!.version - version };
  }

  test('is refused and left alone if it is foreign or of another version', () => {
    const header = fc.oneof(
      fc.record({ kind: fc.jsonValue() }),
      fc.record({ v: fc.constantFrom(0, 2, '1', null, undefined) }),
    );
    const damages = fc.oneof(
      anyData.map((data) => () => data),
      header.map((fields) => (record: object) => JSON.stringify({ ...record, ...fields })),
      fc.nat().map((length) => (record: object) => JSON.stringify(record).slice(0, -1 - (length % 80))),
    );
    return forAll(damages, 6, async (damage, zk, path) => {
      const { outcomes, writes } = await afterDamage(zk, path, damage);
      expect(outcomes).toEqual(outcomes.map(() => expect.any(MismatchError)));
      expect(writes).toBe(0);
    });
  });

  test('gives a result or an error of ours, whichever field is wrong', () => {
    const numbers = [-1, 0, 0.5, 7, 2 ** 31, 2 ** 53 - 1, 1e300];
    const values = fc.oneof(
      { weight: 4, arbitrary: fc.constantFrom(...numbers) },
      { weight: 1, arbitrary: fc.constantFrom(undefined, '9'.repeat(20), [[5, 1]], 'tripping') },
      { weight: 1, arbitrary: fc.jsonValue() },
    );
    return forAll(fc.tuple(fc.nat(), values), 20, async ([index, value], zk, path) => {
      const damaged = afterDamage(zk, path, (record) => {
        const fields = Object.keys(record).filter((key) => key !== 'kind' && key !== 'v');
        return JSON.stringify({ ...record, [fields[index % fields.length]!]: value });
      });
      await expect(damaged).resolves.toBeDefined();
    });
  });
});

describe('among the contenders', () => {
  const names = fc
    .tuple(
      fc.constantFrom('', 'x', '~', `_c_${UUID}-`),
      fc.oneof(
        fc.constantFrom('lock-', '__lock__', '__READ__', '__WRIT__', 'leader-', 'member-', 'waiter-', 'x'),
        fc.constantFrom('0', '1', '-1', '9999999999', 'NaN').map((weight) => `permits-${weight}-`),
      ),
      fc.constantFrom('', '1', '0000000000', '0000000001', '2147483647', '-2147483648', '9999999999', '1e9'),
    )
    .map((parts) => parts.join(''));
  const places = fc.oneof(fc.integer({ min: -2, max: 2 }).map(String), fc.jsonValue());
  const data = fc.oneof(
    anyData,
    fc.record({ kind: fc.string(), name: fc.jsonValue(), place: places }).map((each) => JSON.stringify(each)),
  );
  const strays = fc.uniqueArray(fc.tuple(names, data), { maxLength: 4, selector: ([name]) => name });

  test.each(CLAIMS)('no name or data lets anyone past the holder of $kind', async ({ take, rival }) => {
    const other = await world.connect();
    await forAll(fc.tuple(strays, data), 15, async ([nodes, ownData], zk, path) => {
      const held = await take(zk, path);
      const [own] = await zk.getChildren(path);
      await zk.setData(`${path}/${own}`, ownData);
      for (const [name, content] of nodes) await zk.create(`${path}/${name}`, content);

      const proxy = world.proxyOf(other);
      const giveUp = new AbortController();
      const attempt = started(outcomeOf(other, () => rival(other, path, { signal: giveUp.signal })));
      await until(() => attempt.settled || proxy.requests.some(({ watch }) => watch));
      await other.exists(path);
      giveUp.abort(new TimeoutError('it waits, as it should'));
      expect(await attempt.result).toBeInstanceOf(CoordinationError);
      await held.release();
    });
  });

  test('a member or a candidate with foreign data is an error, which ends when it leaves', () =>
    forAll(data, 15, async (content, zk, path) => {
      const [group, election] = [new Group(zk, `${path}/g`), new LeaderElection(zk, `${path}/e`)];
      const plant = (name: string) =>
        zk.create(`${path}/${name}`, content, { mode: 'ephemeralSequential', parents: true });
      const planted = [await plant(`g/_c_${UUID}-member-`), await plant(`e/_c_${UUID}-leader-`)];
      await expect(group.getMembers()).rejects.toThrow(MismatchError);
      await expect(firstValueFrom(group.members$)).rejects.toThrow(MismatchError);
      await expect(election.getLeader()).rejects.toThrow(MismatchError);
      const leading = started(election.lead(() => 'elected'));
      await untilInLine(zk, `${path}/e`, 2);
      expect(leading.settled).toBe(false);
      for (const node of planted) await zk.delete(node);
      expect([await group.getMembers(), await leading.result]).toEqual([[], 'elected']);
    }));
});

test("a queue's undecodable item is reported once and kept, and the next is served", () =>
  forAll(notJson, 10, async (garbage, zk, path) => {
    const queue = new BlockingQueue(zk, path);
    await Promise.all([queue.put('damaged'), queue.put('sound')]);
    const folder = await folderOf(zk, path);
    await zk.setData(`${folder}/items/0`, garbage);
    await expect(queue.peek()).rejects.toThrow(MismatchError);
    await expect(queue.take()).rejects.toThrow(MismatchError);
    expect(await queue.take()).toBe('sound');
    expect((await zk.getData(`${folder}/rejected/0`))?.data).toEqual(garbage);
  }));

test("stray nodes in a queue's folders never make up an item", () => {
  const stray = fc.tuple(
    fc.constantFrom('taken', 'taken', 'items', 'rejected'),
    fc.constantFrom('0', '1', '7', '007', '0.0.claim', '7.claim', '-1', 'x', '9'.repeat(30)),
  );
  return forAll(stray, 40, async ([subfolder, name], zk, path) => {
    const queue = new BlockingQueue(zk, path, { capacity: 100 });
    await queue.size();
    await zk.create(`${await folderOf(zk, path)}/${subfolder}/${name}`, '"stray"');
    await outcomeOf(zk, () => queue.offer('sound'));
    for (let i = 0; i < 3; i++) expect(await outcomeOf(zk, () => queue.poll())).not.toBe('stray');
  });
});

test("a topic's undecodable or missing message is an error, never a gap", () =>
  forAll(fc.option(notJson), 10, async (garbage, zk, path) => {
    const topic = new Topic(zk, path, { retain: 100 });
    await topic.ready();
    await Promise.all([topic.publish('damaged'), topic.publish('sound')]);
    const message = `${await folderOf(zk, path)}/messages/0`;
    await (garbage ? zk.setData(message, garbage) : zk.delete(message));
    const code = garbage ? 'MISMATCH' : 'FELL_BEHIND';
    await expect(firstValueFrom(topic.messages$)).rejects.toMatchObject({ code });
  }));
