import { BARGING_AND_QUERIES } from './lists/barging-and-queries.js';
import { CELL_SHORT_CUTS } from './lists/cell-short-cuts.js';
import { CORE } from './lists/core.js';
import { EXECUTORS } from './lists/executors.js';
import { HOLDS } from './lists/holds.js';
import { LINE_SHORT_CUTS } from './lists/line-short-cuts.js';
import { MAP } from './lists/map.js';
import { PHASER_FUTURE_LIMITER } from './lists/phaser-future-limiter.js';
import { QUEUE_COLLECTION } from './lists/queue-collection.js';
import { TREES_AND_LOGINS } from './lists/trees-and-logins.js';
import type { Mutant } from './mutant.js';

export const MUTANTS: readonly Mutant[] = [
  ...BARGING_AND_QUERIES,
  ...CELL_SHORT_CUTS,
  ...CORE,
  ...EXECUTORS,
  ...HOLDS,
  ...LINE_SHORT_CUTS,
  ...MAP,
  ...PHASER_FUTURE_LIMITER,
  ...QUEUE_COLLECTION,
  ...TREES_AND_LOGINS,
];
