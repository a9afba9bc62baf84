import type { Scenario } from './stage.js';

export const phaser: Record<string, Scenario> = {};
