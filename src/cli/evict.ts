import type { Command } from './command.js';
import { evict as evictHolders } from './eviction.js';
import { timeSpan } from './output.js';
import type { Standing } from './standing.js';
import { standingJson, standingsTable, whatIsThere } from './who.js';

const whoIs = ({ name, label }: Standing): string => (label === undefined ? name : `${name} (${label})`);

export const evict: Command = async (site, { timeoutMs, force }) => {
  const { asked, stayed } = await evictHolders(site, { timeoutMs }, force);
  const gone = asked.filter(
    ({ place, sessionId }) => !stayed.some((each) => each.place === place && each.sessionId === sessionId),
  );
  const json = {
    evicted: gone.map((each) => standingJson(site, each, 'holds')),
    stayed: stayed.map((each) => standingJson(site, each, 'holds')),
  };
  if (asked.length === 0) return { status: 1, json, lines: [`Nothing to evict. ${await whatIsThere(site)}`] };
  const lines = gone.map((each) =>
    force ? `Deleted the node of ${whoIs(each)}, which may still be at work.` : `${whoIs(each)} has let go.`,
  );
  if (stayed.length === 0) return { json, lines };
  const waited = timeoutMs < 1000 ? `${timeoutMs} ms` : timeSpan(timeoutMs);
  return {
    status: 2,
    json,
    lines: [...lines, standingsTable(site, stayed, [])],
    problems: [
      `no answer from ${stayed.map(whoIs).join(', ')} within ${waited}, and nothing was deleted. It may be blocked, cut off, or of another library or an earlier release. End its process; or use --force, if fencing protects the work.`,
    ],
  };
};
