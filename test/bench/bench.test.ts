/** The parts of the benchmark that need no server. */
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { HEADLINES } from '../../bench/headlines.js';
import { readOptions } from '../../bench/options.js';
import { drawChart } from '../../bench/publish/chart.js';
import { multiple } from '../../bench/report.js';
import { Results } from '../../bench/results.js';
import { SECTIONS } from '../../bench/sections/all.js';
import { WORKLOADS } from '../../bench/workloads.js';

function partsOf(...args) {
  const options = readOptions(args);
  return options.sections.flatMap((name) => SECTIONS[name].parts(options)).map(({ name }) => name);
}

test('a default run measures exactly what the tables need', () => {
  const results = new Results();
  for (const section of Object.values(SECTIONS)) section.tables(results);
  expect([...results.missing]).toEqual(partsOf());
});

test("a result's name is the command line that measures it alone", () => {
  for (const name of partsOf()) expect(partsOf(...name.split(' '))).toEqual([name]);
});

test('each row of the chart has both its sides', () => {
  for (const { workload, side } of Object.values(HEADLINES).flat()) {
    expect(WORKLOADS.find(({ name }) => name === workload)?.sides).toEqual(
      expect.arrayContaining([side, 'curator']),
    );
  }
});

test('a partial or slowed run does not replace saved results', () => {
  expect(readOptions(['W1', '--results', 'here']).resultsFolder).toBe('here');
  for (const flag of [
    '--link=2ms',
    '--no-fair',
    '--no-redis',
    '--no-curator',
    '--scoped',
    '--profile=there',
  ]) {
    expect(readOptions(['W1', flag]).resultsFolder).toBeUndefined();
  }
});

test('measuring one result again keeps the others', () => {
  const folder = mkdtempSync(join(tmpdir(), 'bench-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const save = (name, data) => new Results().add(name, { setup: {}, busyShare: 0, data }, folder);
  save('young W7', 1);
  save('growth', 2);
  save('young W7', 3);
  const results = Results.load(folder);
  expect([results.get('young W7'), results.get('growth')]).toEqual([3, 2]);
});

test('half and double are bars of one length, on either side of Curator', () => {
  const rows = [{ label: 'a < b', ratios: [0.5, 2] }];
  const svg = drawChart({ title: 'Rates', series: ['near', 'far'], groups: [{ title: 'All', rows }] });
  const bars = [...svg.matchAll(/class="s\d" x="(.*?)" y=".*?" width="(.*?)"/g)].slice(2);
  const [half, double] = bars.map(([, x, width]) => ({ x: Number(x), width: Number(width) }));
  expect(half.width).toBeGreaterThan(50);
  expect(half.width).toBeCloseTo(double.width, 0);
  expect(half.x + half.width).toBeCloseTo(double.x, 0);
  expect(svg).toContain('a &lt; b');
});

test('a ratio keeps two digits', () => {
  expect([0.409, 0.996, 1.04, 9.96, 344.6].map(multiple)).toEqual(['0.41x', '1.0x', '1.0x', '10x', '345x']);
});
