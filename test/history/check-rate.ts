/**
 * The most by which the permits of any stretch of time exceed what the rate allows for it. That must not be above
 * the burst. `slackMs` is how much later than its turn a permit may have been seen.
 */
export function excessOf(timesMs: readonly number[], rate: number, slackMs: number): number {
  let [most, owed, lastMs] = [0, 0, -Infinity];
  for (const atMs of timesMs.toSorted((a, b) => a - b)) {
    owed = Math.max(0, owed - ((atMs - lastMs) * rate) / 1000) + 1;
    [most, lastMs] = [Math.max(most, owed), atMs];
  }
  return most - (slackMs * rate) / 1000;
}
