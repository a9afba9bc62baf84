import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';
import { connect, HoldLostError, ReentrantLock } from 'zookeeper-concurrent';
import { formatViolations } from '../history/checker.js';
import { runChaos } from './chaos.js';
import { Ensemble } from './ensemble.js';
import { SERVER_FAULTS } from './server-faults.js';
import { SESSION_TIMEOUT_MS } from './setting.js';
import { outcomesByPath } from './summary.js';

let ensemble: Ensemble;
beforeAll(async () => void (ensemble = await Ensemble.start()), 180_000);
afterEach(() => ensemble.mend());
afterAll(() => ensemble.stop());

test('a holder whose follower is cut off from the leader is told before the next grant', async () => {
  const { leader, followers } = await ensemble.roles();
  const follower = followers[0]!;
  await using stranded = await connect(follower.connectString, { sessionTimeout: SESSION_TIMEOUT_MS });
  await using rival = await connect(leader.connectString, { sessionTimeout: 60_000 });
  const hold = await new ReentrantLock(stranded, '/stranded').lock();
  const events: unknown[] = [];
  hold.signal.addEventListener('abort', () => events.push(hold.signal.reason));
  expect(hold.isValid()).toBe(true);

  ensemble.cutOff(follower);
  const token = await new ReentrantLock(rival, '/stranded').withLock((next) => {
    events.push('granted');
    return next.fencingToken;
  });

  expect(events).toEqual([expect.any(HoldLostError), 'granted']);
  expect(token).toBeGreaterThan(hold.fencingToken);
  // It was not the follower that gave the game away: it has noticed nothing yet.
  expect(await ensemble.roleOf(follower)).toBe('follower');
  ensemble.mend();
  await expect(hold.release()).rejects.toThrow(HoldLostError);
});

test('safety and progress hold while servers and workers fail', { timeout: 400_000 }, async () => {
  const faults = new Set<string>();

  const { history, violations, historyFile } = await runChaos(ensemble, {
    durationMs: 0,
    seed: 1,
    onFault: (what) => faults.add(what),
  });

  expect(formatViolations(violations), `the history is in ${historyFile}`).toBe('');
  expect(faults).toEqual(new Set([...Object.keys(SERVER_FAULTS), 'pause a worker', 'kill a worker']));
  const outcomes = outcomesByPath(history);
  for (const path of ['/lock', '/read-write', '/semaphore', '/latch', '/barrier'])
    expect(outcomes[path]?.ok, `calls that succeeded on ${path}`).toBeGreaterThan(0);
});
