import assert from 'node:assert/strict';
import { CoordinationError, type Client } from 'zookeeper-concurrent';
import type { World } from 'zookeeper-concurrent/testing';
import type { Lesson } from '../lesson.js';

/** Makes a write answer as Java's compareAndSet does, with true or false. */
function succeeds(write: Promise<unknown>): Promise<boolean> {
  return write.then(
    () => true,
    (error) => (error instanceof CoordinationError ? false : Promise.reject(error)),
  );
}

/** As in Main.java. */
async function vote(zk: Client): Promise<void> {
  for (;;) {
    const { data, version } = (await zk.getData('/votes'))!;
    if (await succeeds(zk.setData('/votes', String(Number(data.toString()) + 1), { version }))) return;
  }
}

/** The fix: the write leaves a receipt, which can be created only once. */
async function voteWithReceipt(zk: Client): Promise<void> {
  const receipt = `/votes/${zk.name}`;
  do {
    const { data, version } = (await zk.getData('/votes'))!;
    await succeeds(
      zk.transaction([
        { op: 'setData', path: '/votes', data: String(Number(data.toString()) + 1), version },
        { op: 'create', path: receipt },
      ]),
    );
  } while (!(await zk.exists(receipt)));
}

const election = (cast: typeof vote) => async (world: World) => {
  const [ann, ben] = await world.withoutFaults(async () => {
    const voters = [await world.connect({ name: 'ann' }), await world.connect({ name: 'ben' })] as const;
    await voters[0].create('/votes', '0');
    return voters;
  });

  await Promise.all([cast(ann), cast(ben)]);

  const votes = (await world.withoutFaults(() => ann.getData('/votes')))!.data.toString();
  assert(votes === '2', `2 voters cast ${votes} votes`);
};

export default {
  story: `Two voters each add one to a count, by compare-and-set, and try again if that fails.
On the JVM a compare-and-set that fails has written nothing.`,
  faults: ['cut'],
  broken: election(vote),
  evidence: [/2 voters cast 3 votes/, /FAULT: its link is cut.*OutcomeUnknownError/s],
  moral: `Here the link broke after the server had made the write, and before its reply came. The voter took the error for a
"no", and voted again. The fix writes a receipt in the same transaction, and looks for it. AtomicLong does that for you.`,
  fixed: election(voteWithReceipt),
} satisfies Lesson;
