/** An operation lasts from the `close()` of a new client that holds, until the job's own client is granted. */
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { ClosedError, connect, LeaderElection, ReentrantLock, type Client } from 'zookeeper-concurrent';
import type { Trial } from './trial.js';

/** For a waiter whose node is in line to have set its watch. */
const SETTLE_MS = 15;

/** `hold` resolves once its client holds. `follow` waits its turn, calls `granted` and lets go. */
function closeAgainAndAgain(
  trial: Trial,
  hold: (client: Client) => Promise<unknown>,
  follow: (granted: () => void) => Promise<unknown>,
): void {
  const { addresses, root } = trial.job;
  trial.loop(async () => {
    const leaver = await connect(addresses[1 % addresses.length]!);
    await hold(leaver);
    const nodes = async (): Promise<number> => (await leaver.getChildren(root)).length;
    const before = await nodes();
    let closedMs: number | undefined;
    const followed = follow(() => {
      assert.ok(closedMs !== undefined, 'exclusion was violated');
      trial.record(closedMs);
    });
    const close = async (): Promise<void> => {
      while ((await nodes()) <= before) await sleep(1);
      await sleep(SETTLE_MS);
      closedMs = performance.now();
      await leaver.close();
    };
    await Promise.all([followed, close()]);
  });
}

export function closingHolder(trial: Trial, [successor]: Client[]): void {
  const lockOf = (client: Client): ReentrantLock => new ReentrantLock(client, trial.job.root);
  closeAgainAndAgain(
    trial,
    (client) => lockOf(client).lock(),
    (granted) => lockOf(successor!).withLock(granted),
  );
}

export function closingLeader(trial: Trial, [successor]: Client[]): void {
  const electionOf = (client: Client): LeaderElection => new LeaderElection(client, trial.job.root);
  const terms: Promise<unknown>[] = [];
  const lead = (client: Client): Promise<void> =>
    new Promise((elected, fail) => {
      const term = electionOf(client).lead(({ signal }) => {
        elected();
        return once(signal, 'abort');
      });
      term.catch(fail);
      terms.push(term);
    });
  closeAgainAndAgain(trial, lead, (granted) => electionOf(successor!).lead(granted));
  trial.check(() => Promise.all(terms.map((term) => assert.rejects(term, ClosedError))));
}
