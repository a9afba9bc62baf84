import type { Scenario } from './stage.js';

export const future: Record<string, Scenario> = {};
