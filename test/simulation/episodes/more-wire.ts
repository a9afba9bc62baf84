import { trees } from './trees.js';

export const MORE_WIRE = { trees };
