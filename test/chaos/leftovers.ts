/** Names the ephemeral nodes and the watches that servers have. A history's `link` entries say whose each session is. */
import { fourLetter, metric, watchCount } from '../support/four-letter.js';
import type { LocalServer } from '../support/server.js';

/** Reads the form that `dump` and `wchc` share: a line for a session, and an indented one for each of its paths. */
function pathsBySession(report: string): string[] {
  return [...report.matchAll(/^(0x[\da-f]+):?\n((?:\t\/.*\n)+)/gm)].flatMap(([, session, paths]) =>
    paths!
      .trim()
      .split('\n\t')
      .map((path) => `${path} of session ${session}`),
  );
}

async function leftoversOn({ connectString }: LocalServer): Promise<string[]> {
  const [nodeCount, watches] = await Promise.all([
    metric(connectString, 'zk_ephemerals_count'),
    watchCount(connectString),
  ]);
  if (nodeCount + watches === 0) return [];
  const ask = (word: string) => fourLetter(connectString, word);
  const [dump, wchc, cons] = await Promise.all([ask('dump'), ask('wchc'), ask('cons')]);
  const dataWatches = pathsBySession(wchc);
  const sessions = [...cons.matchAll(/sid=(0x[\da-f]+)/g)].map(([, session]) => session);
  return [
    `${nodeCount} nodes and ${watches} watches, with these sessions connected: ${sessions.join(' ') || 'none'}`,
    ...pathsBySession(dump).map((node) => `the node ${node}`),
    ...dataWatches.map((watch) => `a watch on ${watch}`),
    ...(watches > dataWatches.length
      ? [`${watches - dataWatches.length} watches on children, which ZooKeeper counts but does not list`]
      : []),
  ];
}

/** A line for each thing that is left, and none if nothing is. */
export async function leftoversOf(servers: readonly LocalServer[]): Promise<string[]> {
  const found = await Promise.all(servers.map(leftoversOn));
  return found.flatMap((lines, i) => lines.map((line) => `server ${i + 1}: ${line}`));
}
