import type { Episode } from '../stage.js';
import { anonymous } from './anonymous.js';
import { destroyAtomic, destroyQueue } from './destroy-cells.js';
import { destroyBarrier, destroyLatch } from './destroy-gates.js';
import { destroySemaphore } from './destroy-semaphore.js';
import { guardedWrites, transactions } from './znodes.js';
import { longLine, outsideDeletes } from './lines.js';
import { manyLocks } from './many-locks.js';
import { resize } from './resize.js';
import { abandonedTake, deadHead } from './takers.js';
import { tries } from './tries.js';
import { MORE_HOLDS } from './more-holds.js';
import { MORE_WIRE } from './more-wire.js';
import { MORE_MAP } from './more-map.js';
import { MORE_EXEC } from './more-exec.js';
import { MORE_GAPS } from './more-gaps.js';
import { MORE_MEET } from './more-meet.js';
import { MORE_LISTS } from './more-lists.js';
import { MORE_CELLS } from './more-cells.js';

export const EPISODES = {
  ...MORE_HOLDS,
  ...MORE_WIRE,
  ...MORE_CELLS,
  ...MORE_MAP,
  ...MORE_EXEC,
  ...MORE_GAPS,
  ...MORE_LISTS,
  ...MORE_MEET,
  destroySemaphore,
  destroyQueue,
  destroyAtomic,
  destroyLatch,
  destroyBarrier,
  resize,
  tries,
  anonymous,
  longLine,
  manyLocks,
  outsideDeletes,
  deadHead,
  abandonedTake,
  guardedWrites,
  transactions,
} satisfies Record<string, Episode>;

export type EpisodeName = keyof typeof EPISODES;

export const isEpisode = (name: string): name is EpisodeName => name in EPISODES;
