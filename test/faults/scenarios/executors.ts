import type { Scenario } from './stage.js';

export const executors: Record<string, Scenario> = {};
