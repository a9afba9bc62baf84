import { future } from './future.js';
import { limiter } from './limiter.js';
import { phaser } from './phaser.js';

export const MORE_CELLS = { future, limiter, phaser };
