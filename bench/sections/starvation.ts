import type { Load, Span, Timing } from '../protocol.js';
import { figure, progress } from '../report.js';
import type { Child } from '../rig/child.js';
import { oneTable } from './section.js';

const HEAD = [
  'Held for',
  "Busy process's ops/s",
  'Lone acquires',
  'p50 ms',
  'p99 ms',
  'Longest ms',
  'Most grants during a wait',
];

function checkExclusion(spans: readonly Span[]): void {
  const inOrder = spans.toSorted((a, b) => a.grantedMs - b.grantedMs);
  if (inOrder.some((span, i) => i > 0 && span.grantedMs < inOrder[i - 1]!.leftMs)) {
    throw new Error('Two processes held the lock at once');
  }
}

function mostGrantsDuring(waits: readonly Span[], grants: readonly Span[]): number {
  const during = (wait: Span): number =>
    grants.filter(({ grantedMs }) => grantedMs > wait.askedMs && grantedMs < wait.grantedMs).length;
  return Math.max(...waits.map(during));
}

export const starvation = oneTable('starvation', HEAD, async (rig) => {
  const seconds = rig.options.seconds * rig.options.rounds;
  const [hammer, loner] = [await rig.driver('default'), rig.startNode('driver')];
  const rows: string[][] = [];
  for (const holdMs of [0, 1, 5]) {
    progress(`starvation, with holds of ${holdMs} ms`);
    const root = await rig.newRoot();
    const prepare = (driver: Child, load: Load): Promise<void> =>
      rig.prepare(driver, { load, side: 'default', link: 'direct', seconds }, root);
    const run = (driver: Child): Promise<Required<Timing>> => driver.ask(['run', seconds], seconds);
    await prepare(hammer, { shape: 'hammer', clients: 1, tasks: 64, holdMs });
    await prepare(loner, { shape: 'loner', clients: 1, tasks: 1 });
    const [busy, lone] = await Promise.all([run(hammer), run(loner)]);
    for (const driver of [hammer, loner]) await driver.ask(['finish']);
    checkExclusion([...busy.spans, ...lone.spans]);
    const overtaken = mostGrantsDuring(lone.spans, busy.spans);
    const figures = [busy.ops / busy.seconds, lone.ops, lone.p50Ms, lone.p99Ms, lone.maxMs, overtaken];
    rows.push([`${holdMs} ms`, ...figures.map(figure)]);
  }
  await loner.stop();
  return rows;
});
