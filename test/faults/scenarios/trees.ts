import type { Scenario } from './stage.js';

export const trees: Record<string, Scenario> = {};
