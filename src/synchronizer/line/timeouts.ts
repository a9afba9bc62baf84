/** What is made known when a wait in a line runs out of time. */
import { SessionEnded } from '../../client/replies.js';
import type { OnTimeout } from '../../client/wait.js';
import { clone } from '../../core/clone.js';
import { quote } from '../../core/describe.js';
import { diagnostics } from '../../core/diagnostics.js';
import type { Participant } from '../../core/participant.js';
import type { Claim } from '../../format/contender-name.js';
import type { Line } from './line.js';
import { readHolders } from './roster.js';

const NAMED_IN_MESSAGE = 5;

/** The holders are read only once the time is up, so a wait that succeeds pays nothing for them. */
export function timeoutsIn<S>(line: Line<S>, mode: Claim['mode']): OnTimeout {
  const { runtime, path } = line.site;
  return async (wait, isThrown) => {
    const { label, timeoutMs } = wait.limits;
    if (timeoutMs !== 'once') {
      const waitedMs = runtime.platform.now() - wait.sinceMs;
      diagnostics.timeout(
        { client: runtime.settings.name, path, mode, holdId: wait.id, label, waitedMs },
        runtime,
      );
    }
    if (!isThrown || (wait.reason as Error).cause) return wait.reason;
    let holders: Participant[] | undefined;
    const reading = runtime.session.share(`holders ${line.policy.family} ${line.path}`, (reader) =>
      readHolders(line, reader),
    );
    await runtime.whileReachable(
      reading.then(
        (found) => void (holders = clone(found)),
        // Whatever keeps us from reading the line, it is the timeout that the caller must hear of.
        (error: unknown) => void (holders = error instanceof SessionEnded ? undefined : []),
      ),
    );
    return holders ? wait.timeoutError(heldBy(holders), holders) : wait.timeoutInOutage();
  };
}

function heldBy(holders: readonly Participant[]): string {
  if (holders.length === 0) return '';
  const named = holders.slice(0, NAMED_IN_MESSAGE).map(({ name, label, host, pid }) => {
    const where = host === undefined || name === `${host}:${pid}` ? '' : ` (pid ${pid} on ${quote(host)})`;
    return `${quote(name)}${where}${label === undefined ? '' : ` for ${quote(label)}`}`;
  });
  return `; held by ${named.join(', ')}${holders.length > named.length ? ' and others' : ''}`;
}
