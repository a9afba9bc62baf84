/** A whole client against a server on which everything is taken, and which damages some of its replies. */
import fc from 'fast-check';
import { expect, test } from 'vitest';
import {
  connect,
  CoordinationError,
  CountDownLatch,
  ReentrantLock,
  Semaphore,
  TimeUnit,
  type Client,
} from 'zookeeper-concurrent';
import type { SeenRequest } from '../support/traffic.js';
import {
  END_OF_STEPS,
  frame,
  greeting,
  int,
  reply,
  startMockServer,
  STAT,
  text,
} from '../wire/mock-server.js';

const ID = '00000000-0000-4000-8000-000000000000';
const record = (kind: string, fields: object) =>
  JSON.stringify({ kind, v: 1, id: ID, recent: [], ...fields });
const STATES: Record<string, string> = {
  '/permits/~state': record('Semaphore', { leased: true, size: 1, peak: 1, floor: '-1' }),
  '/latch/~state': record('CountDownLatch', { count: 1, remaining: 1 }),
};
const HOLDERS: Record<string, string> = { '/lock': 'lock-', '/permits': 'permits-1-' };

const SOON = [20, TimeUnit.MILLISECONDS] as const;
const TRIES: ((zk: Client) => Promise<boolean>)[] = [
  (zk) => new ReentrantLock(zk, '/lock').tryLock(...SOON),
  (zk) => new Semaphore(zk, '/permits', 1).tryAcquire(...SOON),
  (zk) => new CountDownLatch(zk, '/latch', 1).await(...SOON),
];

/** Gives the bodies of the sound replies. A contender always finds itself second in line. */
function takenEnsemble(): (request: SeenRequest) => Buffer[] {
  let own = '';
  return ({ op, path }) => {
    if (op === 'create') return [text((own = `${path}0000000001`)), STAT];
    if (op === 'getData') return [text(STATES[path] ?? ''), STAT];
    if (op === 'exists') return [STAT];
    if (op === 'sync') return [text(path)];
    if (op === 'getEphemerals') return [int(0)];
    if (op === 'multi') return [END_OF_STEPS];
    if (op !== 'getChildren') return [];
    const names = [`_c_${ID}-${HOLDERS[path]}0000000000`, own.slice(path.length + 1)].filter(Boolean);
    return [int(names.length), ...names.map(text), STAT];
  };
}

type Damage = (sound: Buffer) => Buffer;

const noise = fc.uint8Array({ minLength: 1, maxLength: 60 }).map((raw) => Buffer.from(raw));
const overwriting =
  (offset: number, value: number): Damage =>
  (sound) =>
    Buffer.concat([sound.subarray(0, offset), int(value), sound.subarray(offset + 4)]);
const event = (type: number, path: string) => reply(-1, 0, int(type), int(3), text(path));

const damages = fc.oneof<fc.Arbitrary<Damage>[]>(
  fc.nat().map((length) => (sound) => frame(sound.subarray(4, 4 + (length % (sound.length - 4))))),
  noise.map((extra) => (sound) => frame(sound.subarray(4), extra)),
  noise.map((body) => () => frame(body)),
  noise.map((raw) => () => raw),
  fc.constant((sound) => Buffer.concat([sound, sound])),
  // The length, the request's id, and the first length or count in the body.
  fc.tuple(fc.constantFrom(0, 4, 20), fc.integer()).map(([offset, value]) => overwriting(offset, value)),
  fc.integer({ min: -130, max: -1 }).map((code) => (sound) => reply(sound.readInt32BE(4), code)),
  fc
    .tuple(
      fc.integer({ min: -1, max: 8 }),
      fc.constantFrom('', `/lock/_c_${ID}-lock-0000000000`, '/latch/~state'),
    )
    .map((args) => (sound) => Buffer.concat([sound, event(...args)])),
);

/** Gives the try's outcome and the requests it took, once the client has shown that it still works. */
async function run(attempt: (typeof TRIES)[number], script: (Damage | null)[]) {
  const mock = await startMockServer();
  const bodyOf = takenEnsemble();
  let requests = 0;
  mock.onConnect = (socket) => socket.write(greeting(7, 1500));
  mock.onRequest = (socket, request) => {
    const sound = reply(request.xid, 0, ...bodyOf(request));
    socket.write(script[requests++]?.(sound) ?? sound);
  };
  await using zk = await connect(mock.connectString);
  const outcome = await attempt(zk).catch((error: unknown) => error);
  const taken = requests;
  script = [];
  await expect.poll(() => zk.exists('/recovered')).not.toBeNull();
  return { outcome, requests: taken };
}

test('with sound replies every try waits, and gives false', async () => {
  for (const attempt of TRIES) expect((await run(attempt, [])).outcome).toBe(false);
});

test('damaged replies give false or an error of ours, and the client recovers', async () => {
  const scripts = fc.array(fc.option(damages, { freq: 2 }), { minLength: 1, maxLength: 8 });
  const cases = fc.sample(fc.tuple(fc.constantFrom(...TRIES), scripts), { seed: 2181, numRuns: 150 });
  await Promise.all(
    cases.map(async ([attempt, script], index) => {
      const { outcome, requests } = await run(attempt, script);
      expect(outcome, `case ${index}`).toSatisfy(
        (each) => each === false || each instanceof CoordinationError,
      );
      expect(requests, `case ${index}`).toBeLessThan(100);
    }),
  );
});
