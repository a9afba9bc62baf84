import type { Session } from '../client/session.js';
import { querying } from '../client/wait.js';
import type { Command } from './command.js';
import { timeSpan, type Block } from './output.js';
import { cyclesIn, readWaitEdges, type WaitEdge } from './wait-graph.js';
import { leftOut, walk } from './walk.js';
import { standingJson } from './who.js';

/** The locks are not read at one instant, and a holder takes a round trip to say that its wait is over. */
const BETWEEN_READS_MS = 300;

export const deadlocks: Command = async (site) => {
  const { runtime } = site;
  const { found, problems: closed } = await querying(site, (session) => walk(site, session));
  const unseen = new Set(closed);
  const onHidden = (path: string, why: string): void => void unseen.add(leftOut(path, why));
  const read = (paths: readonly string[]): Promise<WaitEdge[]> =>
    querying(site, (session: Session) => readWaitEdges(runtime, session, paths, onHidden));
  const locks = found.filter(({ family }) => family === 'ReentrantLock' || family === 'ReadWriteLock');
  const first = await read(locks.map(({ path }) => path));
  const under = new Set(locks.map(({ path }) => path));
  const cyclesHere = (edges: readonly WaitEdge[]): WaitEdge[][] =>
    cyclesIn(edges).filter((cycle) => cycle.some(({ from }) => under.has(from.path)));
  let cycles = cyclesHere(first);
  if (cycles.length > 0) {
    await runtime.platform.sleep(BETWEEN_READS_MS, runtime.ended);
    const again = new Set((await read([...new Set(first.map(({ from }) => from.path))])).map(({ id }) => id));
    cycles = cyclesHere(first.filter(({ id }) => again.has(id)));
  }
  const waitedMs = ({ since }: WaitEdge): number =>
    Math.max(0, runtime.platform.wallClock() - since.getTime());
  const json = cycles.map((cycle) => ({
    paths: cycle.map(({ from }) => from.path),
    waits: cycle.map((edge) => ({
      holder: standingJson(site, edge.from.holder, 'holds'),
      holds: edge.from.path,
      waitsFor: edge.to.path,
      waitedMs: waitedMs(edge),
    })),
  }));
  const row = (edge: WaitEdge): string[] => {
    const { name, label = '-', host = '-', pid = '-' } = edge.from.holder;
    return [name, label, host, String(pid), edge.from.path, edge.to.path, timeSpan(waitedMs(edge))];
  };
  const lines = cycles.flatMap((cycle, i): Block[] => [
    { text: `Deadlock ${i + 1} of ${cycles.length}`, style: 'red' },
    [['NAME', 'LABEL', 'HOST', 'PID', 'HOLDS', 'WAITS FOR', 'FOR'], ...cycle.map(row)],
    '',
  ]);
  const problems = [...unseen];
  if (cycles.length > 0)
    return { status: 1, json, lines: [...lines, 'Evicting any one holder of a cycle ends it.'], problems };
  if (problems.length === 0) return { json, lines: [`No deadlock at or under ${site.path}`] };
  // To a monitor, 0 would be an all-clear.
  return { status: 2, json, lines: ['No deadlock was seen, but one may be in what was left out'], problems };
};
