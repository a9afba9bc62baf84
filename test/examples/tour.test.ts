import { describe, test, type ExpectStatic } from 'vitest';
import { connect } from 'zookeeper-concurrent';
import { startZooKeeper } from 'zookeeper-concurrent/testing';
import { until } from '../support/world.js';
import { BARE_MACHINE, launchExample, outputOf, SLOW } from './launch.js';

/** The lanes under one heading: each client's bar, and the statuses that it went through. */
function lanesOf(output: string, primitive: string) {
  const scene = output.split('\n\n').find((paragraph) => paragraph.startsWith(`${primitive}:`))!;
  const lanes = [...scene.matchAll(/^ {2}([a-z]+ *)(?<=^.{9})(.{40}) {2}(.+)$/gm)];
  const columns = Array.from({ length: 40 }, (_, i) => lanes.map(([, , bar]) => bar![i]));
  return {
    stories: lanes.map(([, name, , story]) => `${name!.trim()}: ${story}`),
    mostAtOnce: (marks: string) =>
      Math.max(...columns.map((all) => all.filter((mark) => marks.includes(mark!)).length)),
  };
}

function expectWholeStory(output: string, expect: ExpectStatic) {
  expect(output).toMatch(/^[ -~\n]+$/);
  expect(lanesOf(output, 'CountDownLatch').stories).toEqual([
    'alice: working, done',
    'bob: working, done',
    'carol: working, done',
    'dave: waiting, released',
  ]);
  expect(lanesOf(output, 'CyclicBarrier').stories.slice(0, 3)).toEqual(
    ['alice', 'bob', 'carol'].map((name) => `${name}: working, waiting, released`),
  );
  expect(lanesOf(output, 'Semaphore').mostAtOnce('#')).toBe(2);
  expect(lanesOf(output, 'ReentrantReadWriteLock').stories).toEqual([
    'alice: reading, released',
    'bob: reading, released',
    'carol: waiting, writing, released',
    'dave: waiting, reading, released',
  ]);
  const lock = lanesOf(output, 'ReentrantLock');
  expect(lock.stories).toEqual([
    'erin: holding, crashed, expired',
    'alice: waiting, holding, released',
    'bob: waiting, holding, released',
  ]);
  expect(lock.mostAtOnce('#x')).toBe(1);
  const [erin, alice, bob] = /erin (\d+), alice (\d+), bob (\d+)/.exec(output)!.slice(1).map(BigInt);
  expect(alice).toBeGreaterThan(erin!);
  expect(bob).toBeGreaterThan(alice!);
}

describe('the tour', SLOW, () => {
  test('starts a real server, and kills the holder of a lock', async ({ expect }) => {
    const output = await outputOf('tour/main.ts');

    expect(output).toMatch(/^zookeeper-concurrent on a real ZooKeeper/);
    expect(output).toContain("kill -9 ends erin's process");
    expectWholeStory(output, expect);
  });

  test('falls back on the embedded ensemble, and says so', async ({ expect }) => {
    const output = await outputOf('tour/main.ts', BARE_MACHINE);

    expect(output).toMatch(/^Found no ZooKeeper.*\nzookeeper-concurrent on the embedded ensemble/);
    expectWholeStory(output, expect);
  });

  test("leaves a user's ensemble as it was, whether it finishes or is interrupted", async ({ expect }) => {
    await using server = await startZooKeeper();
    await using zk = await connect(server.connectString);
    await zk.create('/app/report', 'not for the tour', { parents: true });
    const env = { ZOOKEEPER_CONNECT: `${server.connectString}/app` };

    const finished = outputOf('tour/main.ts', env);
    const interrupted = launchExample('tour/main.ts', env);
    let printed = '';
    interrupted.child.stdout!.on('data', (chunk) => (printed += chunk));
    await until(() => printed.includes('CyclicBarrier'), 100_000);
    interrupted.child.kill('SIGINT');

    await expect(interrupted).rejects.toMatchObject({ code: 130, stderr: '' });
    expect(await finished).toContain(`on the ensemble in ZOOKEEPER_CONNECT, ${env.ZOOKEEPER_CONNECT}`);
    expectWholeStory(await finished, expect);
    expect(await zk.getChildren('/')).toEqual(['app', 'zookeeper']);
    expect(await zk.getChildren('/app')).toEqual(['report']);
    expect(await zk.exists('/app/report')).toMatchObject({ version: 0, cversion: 0 });
  });
});
