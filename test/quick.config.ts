/** `npm run test:quick`: the suites that run in memory, the layers, and a few simulated runs. It needs no server. */
import { defineConfig } from 'vitest/config';
import full from '../vitest.config.js';

const IN_MEMORY = ['test/{contract,recipes,observables}/*.test.ts', 'test/jdk/replay.test.ts'];
const WHOLE = ['test/{layers,mutants/mutants,history/checker,simulation/simulation}.test.ts'];

export default defineConfig({
  ...full,
  test: {
    ...full.test,
    isolate: false,
    env: { SIMULATION_RUNS: '50' },
    projects: [
      {
        extends: true,
        test: { name: 'in memory', root: '.', include: IN_MEMORY, testNamePattern: /in memory/ },
      },
      { extends: true, test: { name: 'whole', root: '.', include: WHOLE } },
    ],
  },
});
