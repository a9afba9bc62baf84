import { existsSync, mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { afterAll, beforeAll, describe, test } from 'vitest';
import { startZooKeeper, type ZooKeeperServer } from 'zookeeper-concurrent/testing';
import { withoutPrimitive } from '../../examples/without.js';
import { bundled } from '../support/bundled.js';
import { BARE_MACHINE, launch, launchExample, outputOf, SLOW } from './launch.js';

const having = (file: string, folder = 'examples') =>
  readdirSync(folder).filter((name) => existsSync(`${folder}/${name}/${file}`));

const PAIRS = having('Main.java');

/** What each pair prints only when it has gone wrong. */
const SYMPTOMS = {
  'atomic-long': /^different numbers: [1-5]?\d$/m,
  'completable-future': /^crank's late quote counts: true$/m,
  'concurrent-map': /^running add-email-column$.*^running add-email-column$/ms,
  condition: /^waiter leaves with nothing$/m,
  'count-down-latch': /starts with no configuration|to go: [1-3]\nthe gateway opens/,
  'cyclic-barrier':
    /^(?!ann 1, ben 2, chloe 3|ann 2, ben 4, chloe 6|ann 3, ben 6, chloe 9)ann \d, ben \d, chloe \d$/m,
  'executor-service': /^letters read: [4-6]$/m,
  phaser: /^camp ([01]: [0-3]|[23]: [0-2]|4: 0) came/m,
  'read-write-lock': /saw the totals \[.*\b93\b/,
  'reentrant-lock': /^closing balance: (?!1110)\d+$/m,
  'scheduled-executor-service': /^(round \d): all is well$.*^\1/ms,
  semaphore: /^lorry parks, free: -1$/m,
};

const LESSONS_IN_JAVA = {
  'holder-crashes': /^the accounts add up to 100$/m,
  'holder-is-paused': /^the book reads "Guests: (ann ben|ben ann)"$/m,
  'reply-is-lost': /^2 voters cast 2 votes$/m,
  'watch-fires-once': /^the kitchen counts 3 of 3 orders$/m,
};
const lessonInJava = (name: string) => `examples/lessons/${name}/Main.java`;

/** Gives what each Java program prints, by its path. One JVM serves all, since starting one costs more than they do. */
async function runJava(sources: string[]): Promise<Map<string, string>> {
  const folder = mkdtempSync(join(tmpdir(), 'pairs-'));
  const { stdout } = await launch('java', [
    '-XX:TieredStopAtLevel=1',
    'test/examples/RunAll.java',
    folder,
    ...sources,
  ]).finally(() => rmSync(folder, { recursive: true }));
  return new Map(stdout.split('\0').map((output, i) => [sources[i], output]));
}

describe('the pairs', SLOW, () => {
  const whole = (name: string) => new URL(`../../examples/${name}/main.ts`, import.meta.url);
  const without = (name: string) => withoutPrimitive(name).script;
  const javaBeside = (script: URL) => fileURLToPath(new URL('Main.java', script));

  let server: ZooKeeperServer;
  let java: Map<string, string>;
  beforeAll(async () => {
    const sources = PAIRS.flatMap((name) => [whole(name), without(name)]).map(javaBeside);
    java = await runJava([...sources, ...Object.keys(LESSONS_IN_JAVA).map(lessonInJava)]);
    server = await startZooKeeper();
  });
  afterAll(() => server?.stop());

  /** What a pair prints: in Java, on the embedded ensemble, and on ZooKeeper. */
  async function outputsOf(script: URL): Promise<string[]> {
    const outputs = [java.get(javaBeside(script))!];
    for (const ZOOKEEPER_CONNECT of [undefined, server.connectString]) {
      const { stdout, stderr } = await launch(process.execPath, [bundled(script.href, import.meta.url)], {
        ZOOKEEPER_CONNECT,
      });
      if (stderr) throw new Error(stderr);
      outputs.push(stdout);
    }
    return outputs;
  }

  test.for(PAIRS)('%s: TypeScript prints what Java prints', async (name, { expect }) => {
    const [inJava, ...inTypeScript] = await outputsOf(whole(name));

    expect(inJava.trim().split('\n').length).toBeGreaterThanOrEqual(3);
    expect(inJava).not.toMatch(SYMPTOMS[name]);
    expect(inTypeScript).toEqual([inJava, inJava]);
  });

  test.for(PAIRS)('%s: both go wrong without the primitive', async (name, { expect }) => {
    expect(SYMPTOMS).toHaveProperty(name);
    for (const output of await outputsOf(without(name))) expect(output).toMatch(SYMPTOMS[name]);
  });

  test.for(having('lesson.ts', 'examples/lessons'))(
    'the lesson %s is right on the JVM',
    (name, { expect }) => {
      expect(LESSONS_IN_JAVA).toHaveProperty(name);
      expect(java.get(lessonInJava(name))).toMatch(LESSONS_IN_JAVA[name]);
    },
  );
});

describe('the example command', SLOW, () => {
  test('lists every example', async ({ expect }) => {
    const listed = (await outputOf('run.ts')).match(/(?<=^ {2})[a-z][a-z-]+/gm)!;

    expect(having('Main.java').length).toBeGreaterThanOrEqual(9);
    expect([...listed, 'tour'].sort()).toEqual(
      [
        ...having('main.ts'),
        ...having('main.ts', 'examples/lessons'),
        ...having('lesson.ts', 'examples/lessons'),
      ].sort(),
    );
  });

  test('shows the two outputs next to each other', async ({ expect }) => {
    const output = await outputOf('run.ts reentrant-lock --java --real');

    expect(output).toMatch(/^Java +\| +TypeScript$/m);
    expect(output).toMatch(/^closing balance: 1110 +\| +closing balance: 1110$/m);
  });

  test('takes the primitive out of both, and says what will go wrong', async ({ expect }) => {
    const output = await outputOf('run.ts semaphore --without --java');

    expect(output).toContain('should never fall below 0');
    expect(output).toMatch(/^lorry parks, free: -1 +\| +lorry parks, free: -1$/m);
  });

  test.for([
    ['fencing --without', '--without is for the pairs'],
    ['reply-is-lost --real', 'runs in a simulation'],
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
