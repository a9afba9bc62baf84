import PQueue from 'p-queue';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { connect } from 'zookeeper-concurrent';
import { MemoryEnsemble } from 'zookeeper-concurrent/testing';
import { startServer, type LocalServer } from '../support/server.js';
import { planOf } from './replayer/plan.js';
import { replay, type Connect } from './replayer/replay.js';
import { report } from './replayer/report.js';
import { readScenarios, type Scenario, type Staging, type Step } from './replayer/scenario.js';

const committed = [
  'directed',
  'random',
  'barging',
  'map-directed',
  'map-random',
  'queue-directed',
  'queue-random',
].map((name) => new URL(`scenarios/${name}.json`, import.meta.url));
const files = process.env.JDK_SCENARIOS ? [process.env.JDK_SCENARIOS] : committed;
const scenarios = files.flatMap((file) => readScenarios(file));

const groups = [false, true].flatMap((shared) => {
  const clients = shared ? 'one client for all' : 'a client each';
  return [...new Set(scenarios.map(({ primitive }) => primitive))].flatMap((primitive) =>
    (primitive === 'Semaphore' ? [false, true] : [false]).map((leased) => {
      const staging = { shared, leased };
      const mode = primitive === 'Semaphore' ? ` (${leased ? 'leased' : 'ownerless'})` : '';
      const plans = scenarios
        .filter((each) => each.primitive === primitive)
        .map((each) => planOf(each, staging));
      return { title: `${primitive}${mode}, ${clients}`, staging, plans };
    }),
  );
});

let server: LocalServer;
const memory = new MemoryEnsemble();
const inMemory: Connect = (options) => memory.connect(options);
const ensembles: Record<string, Connect> = {
  'on ZooKeeper': (options) => connect(server.connectString, options),
  'in memory': inMemory,
};

beforeAll(() => {
  // An actor whose first call follows a resize is warned that the stored size wins.
  vi.spyOn(process, 'emitWarning').mockReturnValue();
  process.stdout.write(`${groups.map(({ title, plans }) => report(title, plans)).join('\n')}\n`);
});

describe.each(Object.entries(ensembles))('%s', (_name, open) => {
  if (open !== inMemory) {
    beforeAll(async () => void (server = await startServer()));
    afterAll(() => server.stop());
  }

  for (const { title, staging, plans } of groups) {
    test(`${title}: every step agrees with the JDK`, { timeout: 600_000 }, async () => {
      const replays = plans.map((plan) => () => replay(plan, staging, open));
      const disagreements = await new PQueue({ concurrency: 16 }).addAll(replays);
      expect(disagreements.filter(Boolean)).toEqual([]);
    });
  }
});

describe('the replayer', () => {
  const staging: Staging = { shared: false, leased: false };
  const returned = { returned: null };

  function replayLatch(...steps: Step[]) {
    const scenario: Scenario = { name: 'forged', primitive: 'CountDownLatch', args: [1], tags: [], steps };
    return replay(planOf(scenario, staging), staging, inMemory);
  }

  test('notices a wrong result', async () => {
    expect(await replayLatch({ actor: 'A', op: 'getCount', expect: { returned: 2 } })).toContain('step 1');
  });

  test('notices a call that should have blocked', async () => {
    const disagreement = await replayLatch(
      { actor: 'A', op: 'countDown', expect: returned },
      { actor: 'B', op: 'await', expect: { blocked: true } },
    );
    expect(disagreement).toContain('step 2');
  });

  test('notices a waiter that should have stayed blocked', async () => {
    const disagreement = await replayLatch(
      { actor: 'A', op: 'await', expect: { blocked: true } },
      { actor: 'B', op: 'countDown', expect: returned },
    );
    expect(disagreement).toContain('step 2');
  });

  test.each([
    ['barging', 'barging'],
    ['upgrade', 'blocking-upgrade'],
    ['awaitWithReadHold', 'await-with-read-hold'],
  ])('departs for %s only where the recorder saw it too', (difference, tag) => {
    const untagged = scenarios.filter(
      (each) =>
        !each.tags.includes(tag) &&
        planOf(each, { ...staging, leased: each.primitive === 'Semaphore' }).departures.some(
          (it) => it.difference === difference,
        ),
    );
    expect(untagged).toEqual([]);
  });
});
