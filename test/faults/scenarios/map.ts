import type { Scenario } from './stage.js';

export const map: Record<string, Scenario> = {};
