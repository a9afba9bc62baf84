/** Plain znodes, and writes that need a hold. */
import { AtomicLong, Mutex, ReentrantLock, Semaphore, ZooKeeperError, type Hold } from 'zookeeper-concurrent';
import { REFUSED, type Actor } from '../../history/actor.js';
import type { Dice } from '../../../src/testing/explore/dice.js';
import type { Stage } from '../stage.js';

interface Register {
  read(actor: Actor): Promise<number>;
  write(actor: Actor, value: number, ifHeld: Hold): Promise<unknown>;
  destroy(actor: Actor): Promise<void>;
}

const unlessAbsent = (error: unknown) => {
  if (!(error instanceof ZooKeeperError && error.code === 'NO_NODE')) throw error;
};

function unlessPresent(error: unknown): void {
  if (!(error instanceof ZooKeeperError && error.code === 'NODE_EXISTS')) throw error;
}

/** A plain write that the server has throttled is not sent again once a later one has gone through. */
function unlessOvertaken(error: unknown): typeof REFUSED {
  if (error instanceof ZooKeeperError && error.code === 'THROTTLED') return REFUSED;
  throw error;
}

/** Holders read and then write with no version, and some let go before their write is settled. None loses an update. */
export async function guardedWrites(stage: Stage, dice: Dice): Promise<void> {
  const { path } = stage;
  const [lock, data] = [`${path}/lock`, `${path}/data`];
  const node = `${data}/value`;
  const register = dice.pick<Register>([
    {
      read: async ({ client }) => Number((await client.getData(node))?.data ?? 0),
      write: ({ client }, value, ifHeld) => client.setData(node, String(value), { create: true, ifHeld }),
      destroy: ({ client }) => client.delete(data, { recursive: true }).catch(unlessAbsent),
    },
    {
      read: async ({ client }) => Number(await new AtomicLong(client, data).get()),
      write: ({ client }, value, ifHeld) => new AtomicLong(client, data).set(value, { ifHeld }),
      destroy: ({ client }) => new AtomicLong(client, data).destroy(),
    },
  ]);
  const take = dice.pick<(actor: Actor, signal: AbortSignal) => Promise<Hold>>([
    ({ client, fair }, signal) => new Mutex(client, lock, { fair }).lock({ signal }),
    ({ client, fair }, signal) => new ReentrantLock(client, lock, { fair }).lock({ signal }),
    ({ client, fair }, signal) => new Semaphore(client, lock, 1, { fair }).acquire(1, { signal }),
  ]);
  const increment = (actor: Actor) =>
    actor.call(path, { op: 'add', amount: 1 }, async ({ signal }) => {
      const hold = await take(actor, signal);
      const release = () => hold.release().catch(() => undefined);
      try {
        const value = (await register.read(actor)) + 1;
        if (dice.chance(0.2)) await stage.pause();
        const written = register.write(actor, value, hold);
        if (dice.chance(0.5)) void stage.world.sleep(dice.pick([0, 1, 5, 20])).then(release);
        return await written.then(() => value, unlessOvertaken);
      } finally {
        await release();
      }
    });

  await stage.several(3, 7, async () => {
    for (let left = dice.between(1, 6); left > 0; left--) await increment(await stage.anyone());
  });
  await stage.persist((actor) => actor.call(path, { op: 'read' }, () => register.read(actor)));
  await stage.destroy((actor) => ({ destroy: () => register.destroy(actor) }));
}

/** Transactions keep two nodes equal, and leave a child for each step. The tree is then deleted by several at once. */
export async function transactions(stage: Stage, dice: Dice): Promise<void> {
  const { path } = stage;
  const [a, b] = [`${path}/a`, `${path}/b`];
  const other = (what: string, body: (actor: Actor) => Promise<unknown>) => (actor: Actor) =>
    actor.call(path, { op: 'other', what }, () => body(actor).then(() => undefined, unlessOvertaken));
  await stage.persist(other('set', ({ client }) => client.setData(`${path}/title`, '', { create: true })));
  // Not by `setData`: one whose outcome was unknown may land late, and undo the transactions.
  for (const each of [a, b])
    await stage.persist(other('create', ({ client }) => client.create(each, '0').catch(unlessPresent)));
  const step = other('transaction', async ({ client }) => {
    const { data, version } = (await client.getData(a))!;
    const next = String(Number(data) + 1);
    const refused = (error: unknown) => {
      if (!(error instanceof ZooKeeperError && error.code === 'BAD_VERSION' && error.index === 1))
        throw error;
    };
    await client
      .transaction([
        { op: 'setData', path: b, data: next },
        { op: 'setData', path: a, data: next, version },
        { op: 'create', path: `${b}/${next}` },
      ])
      .catch(refused);
  });
  await stage.several(2, 5, async () => {
    for (let left = dice.between(1, 6); left > 0; left--) await step(await stage.anyone());
  });
  await stage.persist(
    other('look', async (actor) => {
      const before = (await actor.client.getData(a))!;
      const found = (await actor.client.getData(b))!;
      const isSettled = (await actor.client.exists(a))!.version === before.version;
      const counts = [before.data, found.data, found.stat.numChildren].map(Number);
      actor.insist(!isSettled || new Set(counts).size === 1, 'transaction', `${path} has ${counts.join()}`);
    }),
  );
  await stage.several(1, 3, () =>
    stage.persist(
      other('delete', ({ client }) => client.delete(path, { recursive: true }).catch(unlessAbsent)),
    ),
  );
}
