/** A topic is a log in a cell: `messages/<n>` for the numbers from `next - retain`, or from `oldest`, up to `next`. */
import type { Schema } from './cell.js';
import { isBetween, isCount } from './record.js';

/** The history is dropped in stretches of about this size, since no one message's size is on record. */
const STRETCH_BYTES = 4 * 2 ** 20;

export interface Log {
  readonly retain: number;
  readonly next: number;
  /** The messages before this one have been dropped for their size. */
  readonly oldest?: number;
  /** The stretches of the history, oldest first: the number after each one's last message, and its bytes. */
  readonly stretches?: readonly (readonly [end: number, bytes: number])[];
}

export const TOPIC: Schema = {
  kind: 'Topic',
  nodes: { messages: 'persistent' },
  isValid: ({ retain, next, oldest = 0, stretches = [] }) =>
    isBetween(retain, 1) &&
    isCount(next) &&
    isCount(oldest) &&
    Array.isArray(stretches) &&
    stretches.every((each) => Array.isArray(each) && each.length === 2 && each.every(isCount)),
};

export const messagesFolder = (folder: string): string => `${folder}/messages`;
export const messagePath = (folder: string, message: number): string =>
  `${messagesFolder(folder)}/${message}`;

/** The log with one more message, less what no longer fits in `maxBytes`. */
export function appended(log: Log, bytes: number, maxBytes: number): Log {
  const next = log.next + 1;
  const stretches = (log.stretches ?? []).filter(([end]) => end > next - log.retain);
  const open = stretches.length > 0 && stretches.at(-1)![1] < STRETCH_BYTES ? stretches.pop()![1] : 0;
  stretches.push([next, open + bytes]);
  let { oldest } = log;
  while (stretches.reduce((sum, [, size]) => sum + size, 0) > maxBytes) [oldest] = stretches.shift()!;
  return { ...log, next, oldest, stretches };
}
