/** Turns a report into text. Names, labels and values come from anyone, so nothing in them may act on a terminal. */
import { styleText } from 'node:util';
import { visible } from '../core/describe.js';

type Style = 'bold' | 'green' | 'yellow' | 'red';
export type Text = string | { readonly text: string; readonly style: Style };
/** A line, or a table whose first row is its header. */
export type Block = Text | readonly (readonly Text[])[];

const ESCAPES: Record<string, string> = { '\t': '\\t', '\r': '\\r', '\n': '\\n' };
const WIDE = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}\p{Emoji_Presentation}\uff01-\uff60]/gu;
const TIMES: readonly (readonly [string, number])[] = [
  ['d', 86_400],
  ['h', 3600],
  ['m', 60],
  ['s', 1],
];

export function printable(text: string): string {
  return visible(text).replace(/[\t\r\n]/g, (each) => ESCAPES[each]!);
}

/** A `bigint` is written with all its digits, but only as the whole value. */
export function toJson(value: unknown, indent?: number): string {
  if (typeof value === 'bigint') return String(value);
  const text = JSON.stringify(
    value,
    (_key, each: unknown) => (typeof each === 'bigint' ? String(each) : each),
    indent,
  );
  const escaped = (unit: string): string => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return text.replace(/[^\n -~]/gu, (each) =>
    visible(each) === each ? each : each.split('').map(escaped).join(''),
  );
}

export function asJson(value: unknown): string {
  return `${toJson(value, 2)}\n`;
}

export function render(blocks: readonly Block[], hasColour: boolean): string {
  const plain = (cell: Text): string => printable(typeof cell === 'string' ? cell : cell.text);
  const painted = (cell: Text): string =>
    hasColour && typeof cell !== 'string'
      ? styleText(cell.style, plain(cell), { validateStream: false })
      : plain(cell);
  const width = (cell: Text): number =>
    Array.from(plain(cell).replace(/\p{M}/gu, '').replace(WIDE, '..')).length;
  const table = ([header, ...rest]: readonly (readonly Text[])[]): string[] => {
    const rows = [header!.map((cell): Text => ({ text: plain(cell), style: 'bold' })), ...rest];
    const widths = header!.map((_, i) => rows.reduce((most, row) => Math.max(most, width(row[i]!)), 0));
    const padded = (cell: Text, i: number): string => painted(cell) + ' '.repeat(widths[i]! - width(cell));
    return rows.map((row) => row.map(padded).join('  ').trimEnd());
  };
  const lines = blocks.flatMap((block) => (Array.isArray(block) ? table(block) : painted(block as Text)));
  return lines.map((line) => `${line}\n`).join('');
}

/** In its two largest units, as in `3m 20s`. */
export function timeSpan(ms: number): string {
  const seconds = Math.max(0, Math.floor(ms / 1000));
  const first = TIMES.findIndex(([, size]) => seconds >= size);
  if (first < 0) return '<1s';
  const part = ([unit, size]: (typeof TIMES)[number], i: number): string =>
    `${Math.floor((i === 0 ? seconds : seconds % TIMES[first]![1]) / size)}${unit}`;
  return TIMES.slice(first, first + 2)
    .map(part)
    .join(' ');
}
