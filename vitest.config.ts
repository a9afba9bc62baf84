import { availableParallelism } from 'node:os';
import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vitest/config';
import { BaseSequencer, type TestSpecification } from 'vitest/node';

const source = (path: string): string => fileURLToPath(new URL(path, import.meta.url));

/** These replace the clock or a module, and so need a process of their own. The rest share warm ones. */
const ISOLATED = [
  'test/simulation/*.test.ts',
  'test/testing/{container,fake-timers,start-zookeeper}.test.ts',
];
const SLOW = /\/(chaos|examples|faults|jdk|simulation)\/[^/]+$/;

/** A slow file that starts last would keep the others waiting. */
class SlowFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    return files.toSorted((a, b) => Number(SLOW.test(b.moduleId)) - Number(SLOW.test(a.moduleId)));
  }
}

export default defineConfig({
  // Node 20 has no native `await using`.
  oxc: { target: 'es2023' },
  resolve: {
    alias: {
      'zookeeper-concurrent/testing': source('src/testing/index.ts'),
      'zookeeper-concurrent': source('src/index.ts'),
    },
  },
  test: {
    projects: [
      {
        extends: true,
        test: { name: 'shared', include: ['test/**/*.test.ts'], exclude: ISOLATED, isolate: false },
      },
      { extends: true, test: { name: 'isolated', include: ISOLATED } },
    ],
    // The tests spend much of their time waiting for servers and for sessions to expire.
    maxWorkers: Math.min(availableParallelism() + 1, 8),
    sequence: { sequencer: SlowFirst },
    testTimeout: 60_000,
    hookTimeout: 60_000,
    expect: { requireAssertions: true, poll: { timeout: 20_000, interval: 10 } },
  },
});
