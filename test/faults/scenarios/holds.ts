import type { Scenario } from './stage.js';

export const holds: Record<string, Scenario> = {};
