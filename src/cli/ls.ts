import { querying } from '../client/wait.js';
import type { Command } from './command.js';
import { summarise } from './summaries.js';
import { inBatches, walk } from './walk.js';

export const ls: Command = (site) =>
  querying(site, async (session) => {
    const { found, problems } = await walk(site, session);
    const all = (await inBatches(found, (each) => summarise(site.runtime, session, each))).flat();
    const rows = all.map(({ path, kind, state, error }) => [
      path,
      kind,
      error ? ({ text: state, style: 'red' } as const) : state,
    ]);
    const nothing = `Nothing${problems.length > 0 ? ' that this identity may read' : ''} at or under ${site.path}`;
    const lines = rows.length > 0 ? [[['PATH', 'KIND', 'STATE'], ...rows]] : [nothing];
    return { json: all, lines, problems };
  });
