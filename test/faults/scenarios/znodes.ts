import type { Scenario } from './stage.js';

export const znodes: Record<string, Scenario> = {};
