/** A timeline as lines of text: blocks in colour on a terminal, ASCII elsewhere. */
import type { Change, Status, Timeline } from './timeline.js';

export const SGR = { bold: 1, red: 31, green: 32, yellow: 33, magenta: 35, cyan: 36, grey: 90 } as const;

interface Look {
  readonly style: keyof typeof SGR;
  readonly block: string;
  readonly ascii: string;
  /** A moment, which ends a lane, as opposed to a stretch of time. */
  readonly ends?: true;
}

const LOOKS: Record<Status, Look> = {
  working: { style: 'grey', block: '─', ascii: '-' },
  waiting: { style: 'yellow', block: '░', ascii: '.' },
  holding: { style: 'green', block: '▇', ascii: '#' },
  reading: { style: 'cyan', block: '▇', ascii: 'r' },
  writing: { style: 'magenta', block: '▇', ascii: 'W' },
  crashed: { style: 'red', block: '░', ascii: 'x' },
  released: { style: 'bold', block: '│', ascii: '|', ends: true },
  done: { style: 'bold', block: '│', ascii: '|', ends: true },
  expired: { style: 'red', block: '│', ascii: '|', ends: true },
};

const COLUMNS = 40;
const MIN_MS_PER_COLUMN = 25;

const { FORCE_COLOR } = process.env;
const inColour = process.stdout.isTTY ? process.stdout.hasColors() : !!FORCE_COLOR && FORCE_COLOR !== '0';

export function paint(style: keyof typeof SGR, text: string): string {
  return inColour ? `\x1b[${SGR[style]}m${text}\x1b[0m` : text;
}

function bar(status: Status, length: number): string {
  const { style, block, ascii } = LOOKS[status];
  return paint(style, (inColour ? block : ascii).repeat(length));
}

export function legend(): string {
  const shown = ['working', 'waiting', 'holding', 'reading', 'writing', 'crashed', 'released'] as const;
  return shown.map((status) => `${bar(status, 1)} ${status}`).join('  ');
}

/** The time axis is squeezed as the scene goes on, so that all of it fits. */
export function drawLanes({ lanes, elapsedMs }: Timeline): string[] {
  const msPerColumn = Math.max(MIN_MS_PER_COLUMN, elapsedMs / (COLUMNS - 1));
  const columnOf = (atMs: number): number => Math.round(atMs / msPerColumn);

  function drawLane(changes: readonly Change[]): string {
    let column = columnOf(changes[0]?.atMs ?? 0);
    let drawn = ' '.repeat(column);
    for (const [i, { status }] of changes.entries()) {
      const length = LOOKS[status].ends ? 1 : columnOf(changes[i + 1]?.atMs ?? elapsedMs) - column;
      drawn += bar(status, length);
      column += length;
    }
    return drawn + ' '.repeat(COLUMNS - column);
  }

  return [...lanes].map(([name, changes]) => {
    const story = changes.map(({ status }) => status).join(', ');
    return `  ${name.padEnd(6)} ${drawLane(changes)}  ${paint('grey', story)}`;
  });
}
