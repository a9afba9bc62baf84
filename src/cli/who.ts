import type { Site } from '../client/site.js';
import { querying } from '../client/wait.js';
import type { Command } from './command.js';
import { timeSpan, type Block, type Text } from './output.js';
import { readStandings, type Standing } from './standing.js';
import { summarise } from './summaries.js';
import { classify } from './walk.js';

const HEADER = ['ROLE', 'NAME', 'LABEL', 'HOST', 'PID', 'FOR', 'NOTE'];

/** For how long it has held or waited. One that does not say when it was granted counts from when it joined the line. */
function ageMs({ runtime }: Site, { grantedAt, since }: Standing): number {
  return Math.max(0, runtime.platform.wallClock() - (grantedAt ?? since).getTime());
}

export function standingJson(site: Site, standing: Standing, role: 'holds' | 'waits'): object {
  const { name, label, host, pid, mode, permits, since, grantedAt, localWaiters, node } = standing;
  const age = { [role === 'holds' ? 'heldMs' : 'waitedMs']: ageMs(site, standing) };
  const waitsFor = standing.waitsFor.map(({ path }) => path);
  return { name, label, host, pid, mode, permits, since, grantedAt, ...age, localWaiters, waitsFor, node };
}

export function standingsTable(
  site: Site,
  holders: readonly Standing[],
  waiters: readonly Standing[],
): Block {
  const row = (role: Text, each: Standing): Text[] => {
    const notes = [
      each.mode === 'shared' && 'to read',
      each.mode === 'permits' && `${each.permits} ${each.permits === 1 ? 'permit' : 'permits'}`,
      each.localWaiters > 0 && `${each.localWaiters} more waiting in this process`,
      ...each.waitsFor.map(({ path }) => `waits for ${path}`),
    ];
    const { name, label = '-', host = '-', pid = '-' } = each;
    return [
      role,
      name,
      label,
      host,
      String(pid),
      timeSpan(ageMs(site, each)),
      notes.filter(Boolean).join('; '),
    ];
  };
  return [
    HEADER,
    ...holders.map((each) => row({ text: 'holds', style: 'green' }, each)),
    ...waiters.map((each) => row({ text: 'waits', style: 'yellow' }, each)),
  ];
}

/** Says what is at a path that has no holder, which may well have been mistyped. */
export function whatIsThere(site: Site): Promise<string> {
  const { runtime, path } = site;
  return querying(site, async (session) => {
    const listing = await session.read('getChildren', path);
    if (!listing) return `There is nothing at ${path}: the path is wrong, or it is a lock that nobody holds.`;
    const found = classify(path, listing.children);
    const [summary] = found ? await summarise(runtime, session, found) : [];
    if (summary) return `Nobody holds ${path}. ${summary.kind}: ${summary.state}.`;
    return `Nobody holds or waits for ${path}.${listing.children.length > 0 ? ' ls shows what is under it.' : ''}`;
  });
}

export const who: Command = async (site, { json: isJson }) => {
  const line = await querying(site, (session) => readStandings(site, session));
  const { holders = [], waiters = [] } = line ?? {};
  const json = {
    holders: holders.map((each) => standingJson(site, each, 'holds')),
    waiters: waiters.map((each) => standingJson(site, each, 'waits')),
  };
  if (line) return { json, lines: [standingsTable(site, holders, waiters)] };
  const remark = await whatIsThere(site);
  return { json, lines: [remark], problems: isJson ? [remark] : [] };
};
