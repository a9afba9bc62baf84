/** Draws ratios as bars on a logarithmic scale, to either side of 1. It has its own background, so suits any page. */
import { multiple } from '../report.js';

export interface Chart {
  readonly title: string;
  /** One for each of a row's ratios. */
  readonly series: readonly string[];
  readonly groups: readonly {
    readonly title: string;
    readonly rows: readonly { readonly label: string; readonly ratios: readonly number[] }[];
  }[];
}

const WIDTH = 820;
const MARGIN = 20;
const PLOT = { left: 320, right: WIDTH - 56, top: 88 };
const BAR = 12;
const ROW_GAP = 10;
const GROUP_HEAD = 36;
const TICKS = [0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000, 3000];

const STYLE = `
.card { fill: #fff; stroke: #d0d7de } text { fill: #1f2328 } .faint { fill: #59636e }
.grid { stroke: #e4e8ec } .par { stroke: #1f2328 } .s0 { fill: #0969da } .s1 { fill: #e08a00 } .s2 { fill: #8c959f }
@media (prefers-color-scheme: dark) {
.card { fill: #0d1117; stroke: #3d444d } text { fill: #f0f6fc } .faint { fill: #9198a1 }
.grid { stroke: #262c36 } .par { stroke: #f0f6fc } .s0 { fill: #4493f8 } .s1 { fill: #f0a93b } .s2 { fill: #7d8590 }
}`;

const escaped = (words: string): string => words.replaceAll('&', '&amp;').replaceAll('<', '&lt;');
const at = (value: number): string => value.toFixed(1);
const text = (x: number, y: number, words: string, attributes = ''): string =>
  `<text x="${at(x)}" y="${at(y)}" ${attributes}>${escaped(words)}</text>`;
const box = (x: number, y: number, width: number, series: number): string =>
  `<rect class="s${series}" x="${at(x)}" y="${at(y)}" width="${at(width)}" height="${BAR - 2}"/>`;

export function drawChart({ title, series, groups }: Chart): string {
  const all = groups.flatMap(({ rows }) => rows.flatMap(({ ratios }) => ratios));
  const [least, most] = [Math.min(0.8, ...all) / 1.2, Math.max(3, ...all)];
  const xOf = (ratio: number): number =>
    PLOT.left + ((PLOT.right - PLOT.left) * Math.log(ratio / least)) / Math.log(most / least);
  const ticks = TICKS.filter((tick) => tick >= least && tick <= most);
  const rowHeight = series.length * BAR + ROW_GAP;

  const marks = [text(MARGIN, 32, title, 'font-size="16" font-weight="bold"')];
  for (const [index, name] of series.entries()) {
    const x = MARGIN + (index * (WIDTH - 2 * MARGIN)) / series.length;
    marks.push(box(x, 48, 18, index), text(x + 24, 58, name));
  }
  const axis = (y: number): string[] =>
    ticks.map((tick) =>
      text(
        xOf(tick),
        y,
        tick === 1 ? 'Curator' : `${tick}x`,
        `text-anchor="middle" font-size="12"${tick === 1 ? '' : ' class="faint"'}`,
      ),
    );

  let y = PLOT.top - GROUP_HEAD / 2;
  for (const group of groups) {
    y += GROUP_HEAD;
    marks.push(text(MARGIN, y - 12, group.title, 'font-weight="bold"'));
    const bottom = y + group.rows.length * rowHeight;
    const rule = (tick: number): string =>
      `<path class="${tick === 1 ? 'par' : 'grid'}" d="M${at(xOf(tick))} ${y - 4}V${bottom - 4}"/>`;
    const par = rule(1);
    marks.push(...ticks.map(rule), ...axis(bottom + 10));
    for (const { label, ratios } of group.rows) {
      marks.push(text(MARGIN, y + (series.length * BAR) / 2 + 4, label));
      for (const [index, ratio] of ratios.entries()) {
        const [from, to] = [xOf(Math.min(1, ratio)), xOf(Math.max(1, ratio))];
        const top = y + index * BAR;
        marks.push(
          box(from, top, to - from, index),
          text(to + 5, top + 9, multiple(ratio), 'font-size="11"'),
        );
      }
      y += rowHeight;
    }
    marks.push(par);
    y += 14;
  }

  const height = y + 12;
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH}" height="${height}" viewBox="0 0 ${WIDTH} ${height}" role="img" font-family="-apple-system, 'Segoe UI', Helvetica, Arial, sans-serif" font-size="13">`,
    `<title>${escaped(title)}</title>`,
    `<style>${STYLE}\n</style>`,
    `<rect class="card" x="0.5" y="0.5" width="${WIDTH - 1}" height="${height - 1}" rx="8"/>`,
    ...marks,
    '</svg>\n',
  ].join('\n');
}
