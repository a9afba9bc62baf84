import type { Episode } from '../stage.js';
import { anonymous } from './anonymous.js';
import { bargingPermits, bargingReaders } from './barging.js';
import { destroyAtomic, destroyQueue } from './destroy-cells.js';
import { destroyBarrier, destroyLatch } from './destroy-gates.js';
import { destroySemaphore } from './destroy-semaphore.js';
import { drain } from './drain.js';
import { future } from './future.js';
import { jobs } from './jobs.js';
import { limiter } from './limiter.js';
import { longLine, outsideDeletes } from './lines.js';
import { manyLocks } from './many-locks.js';
import { computeOnce, mapTokens } from './map.js';
import { phaser } from './phaser.js';
import { drains, clears } from './queue-collection.js';
import { quickRounds } from './quick-rounds.js';
import { resize } from './resize.js';
import { revocations } from './revocations.js';
import { schedule } from './schedule.js';
import { severalLocks } from './several-locks.js';
import { abandonedTake, deadHead } from './takers.js';
import { trees } from './trees.js';
import { tries } from './tries.js';
import { guardedWrites, transactions } from './znodes.js';

export const EPISODES = {
  revocations,
  severalLocks,
  drain,
  trees,
  future,
  limiter,
  phaser,
  mapTokens,
  computeOnce,
  jobs,
  schedule,
  bargingReaders,
  bargingPermits,
  drains,
  clears,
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
  quickRounds,
  outsideDeletes,
  deadHead,
  abandonedTake,
  guardedWrites,
  transactions,
} satisfies Record<string, Episode>;

export type EpisodeName = keyof typeof EPISODES;

export const isEpisode = (name: string): name is EpisodeName => name in EPISODES;
