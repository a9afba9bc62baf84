/** `npm run test:quick`: the suites that run in memory, the layers, and a few simulated runs. It needs no server. */
import { apart } from './apart.js';

/** vitest honours a project's own `testNamePattern`, though its types refuse one that is written in place. */
const IN_MEMORY = {
  name: 'in memory',
  include: [
    'test/{contract,recipes,observables}/*.test.ts',
    'test/{faults/counter,faults/outside,jdk/differences,jdk/replay}.test.ts',
  ],
  testNamePattern: /^in memory /,
  isolate: false,
};
const WHOLE = {
  name: 'whole',
  include: ['test/{layers,mutants/mutants,history/checker}.test.ts'],
  isolate: false,
};
/** It replaces the clock, and so needs a process of its own. */
const SIMULATION = {
  name: 'simulation',
  include: ['test/simulation/simulation.test.ts'],
  env: { SIMULATION_RUNS: '50' },
};

export default apart({ projects: [IN_MEMORY, WHOLE, SIMULATION].map((test) => ({ extends: true, test })) });
