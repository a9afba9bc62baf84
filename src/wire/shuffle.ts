import type { Platform } from '../core/platform.js';

/** A copy in random order, so that clients spread over the servers. */
export function shuffle<T>(items: readonly T[], platform: Platform): T[] {
  return items
    .map((item) => ({ item, rank: platform.random() }))
    .sort((a, b) => a.rank - b.rank)
    .map(({ item }) => item);
}
