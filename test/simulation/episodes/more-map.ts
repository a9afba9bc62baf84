import { computeOnce, mapTokens } from './map.js';

export const MORE_MAP = { mapTokens, computeOnce };
