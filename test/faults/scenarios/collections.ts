import type { Scenario } from './stage.js';

export const collections: Record<string, Scenario> = {};
