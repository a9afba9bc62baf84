import { availableParallelism } from 'node:os';
import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vitest/config';

const source = (path: string): string => fileURLToPath(new URL(path, import.meta.url));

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
    include: ['test/**/*.test.ts'],
    // The tests spend much of their time waiting for servers and for sessions to expire.
    maxWorkers: Math.min(availableParallelism() + 1, 8),
    testTimeout: 60_000,
    hookTimeout: 60_000,
    expect: { requireAssertions: true, poll: { timeout: 20_000, interval: 10 } },
  },
});
