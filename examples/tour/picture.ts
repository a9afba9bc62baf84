/** Runs the tour and saves what it printed as docs/images/tour.svg: `npx tsx examples/tour/picture.ts`. */
import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { SGR } from './drawing.js';

const CELL = { width: 8.4, height: 19 };
const MARGIN = 20;
const FOREGROUND = '#d0d7de';
const COLOURS: Record<number, string> = {
  [SGR.bold]: '#ffffff',
  [SGR.red]: '#ff7b72',
  [SGR.green]: '#3fb950',
  [SGR.yellow]: '#e3b341',
  [SGR.magenta]: '#d2a8ff',
  [SGR.cyan]: '#56d4dd',
  [SGR.grey]: '#8b949e',
};

/** Blocks become rectangles, so that the lanes do not depend on the reader's fonts. */
function drawRun(text: string, code: number, column: number, row: number): string {
  const x = (MARGIN + column * CELL.width).toFixed(1);
  const y = MARGIN + row * CELL.height;
  const width = (text.length * CELL.width).toFixed(1);
  const fill = `fill="${COLOURS[code] ?? FOREGROUND}"`;
  switch (text[0]) {
    case '▇':
      return `<rect x="${x}" y="${y + 3}" width="${width}" height="14" ${fill}/>`;
    case '░':
      return `<rect x="${x}" y="${y + 3}" width="${width}" height="14" ${fill} opacity=".4"/>`;
    case '─':
      return `<rect x="${x}" y="${y + 9}" width="${width}" height="2" ${fill}/>`;
    case '│':
      return `<rect x="${x}" y="${y + 2}" width="2" height="16" ${fill}/>`;
    default: {
      const weight = code === SGR.bold ? ' font-weight="bold"' : '';
      const escaped = text.replaceAll('&', '&amp;').replaceAll('<', '&lt;');
      return `<text x="${x}" y="${y + 15}" textLength="${width}" ${fill}${weight}>${escaped}</text>`;
    }
  }
}

function drawLine(line: string, row: number): string[] {
  let column = 0;
  return `0m${line}`.split('\x1b[').flatMap((piece) => {
    const text = piece.slice(piece.indexOf('m') + 1);
    const start = column;
    column += text.length;
    return [...text.matchAll(/\S+( \S+)*/g)].map((run) =>
      drawRun(run[0], parseInt(piece), start + run.index, row),
    );
  });
}

const tour = fileURLToPath(new URL('main.ts', import.meta.url));
const env = { ...process.env, FORCE_COLOR: '1', NO_COLOR: undefined };
const printed = execFileSync(process.execPath, ['--import', 'tsx', tour], { env, encoding: 'utf8' });
const lines = printed.slice(0, printed.indexOf('\n\nNext:')).split('\n');
const width = 2 * MARGIN + 80 * CELL.width;
const height = 2 * MARGIN + lines.length * CELL.height;

writeFileSync(
  new URL('../../docs/images/tour.svg', import.meta.url),
  `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" viewBox="0 0 ${width} ${height}" role="img" font-family="ui-monospace, Menlo, Consolas, 'DejaVu Sans Mono', monospace" font-size="14">
<title>The tour: a lane for each client as it waits for, holds and releases each of the five primitives</title>
<rect width="100%" height="100%" rx="8" fill="#0d1117"/>
${lines.flatMap(drawLine).join('\n')}
</svg>
`,
);
