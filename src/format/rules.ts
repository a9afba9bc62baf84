/** The pure rules of a line: given these nodes, who holds? The holders are always its front. */
import type { Contender } from './line.js';

/** How many at the front hold. A node that holds must go on holding when others leave or join. */
export type Rule<S> = (line: readonly Contender[], state: S) => number;

/** The first holds, and with it any run of readers. A downgrading writer's two nodes share a place. */
export function lockRule(line: readonly Contender[]): number {
  const [head] = line;
  const blocked = line.findIndex(
    ({ claim, place }, i) =>
      i > 0 && (claim.mode !== 'shared' || (head!.claim.mode !== 'shared' && place !== head!.place)),
  );
  return blocked < 0 ? line.length : blocked;
}

/** The nearest node ahead that a waiter cannot hold together with, under `lockRule`. */
export function blockerOf(line: readonly Contender[], index: number): Contender {
  let ahead = index - 1;
  if (line[index]!.claim.mode === 'shared') while (line[ahead]!.claim.mode === 'shared') ahead--;
  return line[ahead]!;
}
