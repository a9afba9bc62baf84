import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { connect } from 'zookeeper-concurrent';
import { MemoryEnsemble, startZooKeeper, type ZooKeeperServer } from 'zookeeper-concurrent/testing';

const PAGE = readFileSync('docs/zookeeper-vs-jvm.md', 'utf8');
const SNIPPETS = [...PAGE.matchAll(/^```ts\n(.*?)^```$/gms)].map(([, code]) => code);
const IMPORT = /^import .*\n/gm;

/** Makes a function of a snippet, which takes what the snippet assumes. */
async function load(code: string, index: number) {
  const file = resolve(`temp/course/snippet-${index}.ts`);
  mkdirSync('temp/course', { recursive: true });
  writeFileSync(
    file,
    `${code.match(IMPORT)?.join('') ?? ''}export default async (zk, console) => {${code.replace(IMPORT, '')}};`,
  );
  return (await import(file)).default;
}

test('the page has its snippets', () => {
  expect(SNIPPETS.length).toBeGreaterThanOrEqual(3);
});

let server: ZooKeeperServer;
beforeAll(async () => void (server = await startZooKeeper()));
afterAll(() => server.stop());

/** A client that finds nothing on the ensemble. */
const FRESH = {
  'in memory': () => new MemoryEnsemble().connect(),
  'on ZooKeeper': async () => {
    await using zk = await connect(server.connectString);
    return await connect(
      server.connectString + (await zk.create('/fresh-', '', { mode: 'persistentSequential' })),
    );
  },
};

describe.for(Object.entries(FRESH))('%s', ([, open]) => {
  test.for([...SNIPPETS.entries()])(
    'snippet %i ends by printing the last word of its last comment',
    async ([index, code]) => {
      await using zk = await open();
      const printed: string[] = [];
      const run = await load(code, index);

      await run(zk, { log: (value) => printed.push(String(value)) });

      await expect.poll(() => printed.at(-1)).toBe(/\/\/.* (\S+)\n$/.exec(code)![1]);
    },
  );
});
