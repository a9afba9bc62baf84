import type { Scenario } from './stage.js';

export const limiter: Record<string, Scenario> = {};
