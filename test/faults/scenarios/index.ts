/** Short stories for two clients, which must end the same way wherever one of them loses its link. */
import { crowds } from './crowds.js';
import { data } from './data.js';
import { executors } from './executors.js';
import { collections } from './collections.js';
import { future } from './future.js';
import { holds } from './holds.js';
import { limiter } from './limiter.js';
import { locks } from './locks.js';
import { map } from './map.js';
import { meetings } from './meetings.js';
import { phaser } from './phaser.js';
import { recipes } from './recipes.js';
import { semaphores } from './semaphores.js';
import { trees } from './trees.js';
import { znodes } from './znodes.js';

export const SCENARIOS = {
  ...crowds,
  ...data,
  ...executors,
  ...collections,
  ...future,
  ...holds,
  ...limiter,
  ...locks,
  ...map,
  ...meetings,
  ...phaser,
  ...recipes,
  ...semaphores,
  ...trees,
  ...znodes,
};
