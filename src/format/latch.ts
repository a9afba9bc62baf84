/**
 *     ~<id>/ids/<id>       this id has been counted
 *     ~<id>/<contender>    ephemeral: a client has waiters
 */
import type { Lingering, Schema } from './cell.js';
import { escapeName } from './contender-name.js';
import { isBetween } from './record.js';

export interface LatchState extends Lingering {
  readonly count: number;
  readonly remaining: number;
}

export const LATCH: Schema = {
  kind: 'CountDownLatch',
  nodes: { ids: 'persistent' },
  isValid: ({ count, remaining }) => isBetween(count, 0) && isBetween(remaining, 0, count),
};

export const countedPath = (folder: string, id: string): string => `${folder}/ids/${escapeName(id)}`;
