import { existsSync, readdirSync } from 'node:fs';
import { afterAll, beforeAll, describe, test } from 'vitest';
import { startZooKeeper, type ZooKeeperServer } from 'zookeeper-concurrent/testing';
import { bundled } from '../support/bundled.js';
import { BARE_MACHINE, launch, launchExample, outputOf, SLOW } from './launch.js';

const having = (file: string) =>
  readdirSync('examples').filter((name) => existsSync(`examples/${name}/${file}`));

describe('TypeScript prints what Java prints', SLOW, () => {
  let server: ZooKeeperServer;
  beforeAll(async () => void (server = await startZooKeeper()));
  afterAll(() => server.stop());

  test.for(having('Main.java'))('%s, embedded and on ZooKeeper', async (name, { expect }) => {
    const java = (await launch('java', ['-XX:TieredStopAtLevel=1', `examples/${name}/Main.java`])).stdout;

    expect(java.trim().split('\n').length).toBeGreaterThanOrEqual(3);
    const program = bundled(`../../examples/${name}/main.ts`, import.meta.url);
    for (const ZOOKEEPER_CONNECT of [undefined, server.connectString])
      expect(await launch(process.execPath, [program], { ZOOKEEPER_CONNECT })).toEqual({
        stdout: java,
        stderr: '',
      });
  });
});

describe('the example command', SLOW, () => {
  test('lists every example', async ({ expect }) => {
    const listed = (await outputOf('run.ts')).match(/(?<=^ {2})[a-z][a-z-]+/gm)!;

    expect(having('Main.java').length).toBeGreaterThanOrEqual(9);
    expect([...listed, 'tour'].sort()).toEqual(having('main.ts').sort());
  });

  test('shows the two outputs next to each other', async ({ expect }) => {
    const output = await outputOf('run.ts reentrant-lock --java --real');

    expect(output).toMatch(/^Java +\| +TypeScript$/m);
    expect(output).toMatch(/^closing balance: 1110 +\| +closing balance: 1110$/m);
  });

  test.for([
    ['mutex', 'There is no example "mutex"'],
    ['semaphore --jvm', "Unknown option '--jvm'"],
    ['fencing --java', 'fencing has no Java version'],
    ['semaphore --java', 'there is no java on the PATH'],
    ['semaphore --real', 'There is no ZooKeeper to start'],
  ])('says what is wrong with "%s" on a bare machine', async ([args, message], { expect }) => {
    const failure = await launchExample(`run.ts ${args}`, BARE_MACHINE).catch((error) => error);

    expect(failure).toMatchObject({ code: 1, stderr: expect.stringContaining(message!) });
    expect(failure.stderr).not.toMatch(/^ +at /m);
  });
});
