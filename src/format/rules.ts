/** The pure rule of a line: given these nodes, who holds? The holders are always its front. */
import type { Contender } from './line.js';

/** A semaphore's size, as its line needs to know it. */
export interface Capacity {
  readonly size: number;
  /** The largest size it has ever had. */
  readonly peak: number;
  /** Nodes up to this place were admitted before the size was lowered, and stay so. */
  readonly floor: bigint;
  /** The transaction that set the size. */
  readonly zxid: bigint;
}

export interface View {
  readonly contenders: readonly Contender[];
  readonly capacity?: Capacity | undefined;
}

export function permitsOf(contenders: readonly Contender[]): number {
  return contenders.reduce((sum, { claim }) => sum + claim.permits, 0);
}

/** How many contenders at the front are admitted. */
export function countAdmitted({ contenders, capacity }: View): number {
  let permits = 0;
  const index = contenders.findIndex(({ claim, place }, i) => {
    if (capacity) return (permits += claim.permits) > capacity.size && place > capacity.floor;
    const head = contenders[0]!;
    if (i === 0) return false;
    return claim.mode !== 'shared' || (head.claim.mode !== 'shared' && place !== head.place);
  });
  return index < 0 ? contenders.length : index;
}

/** The nearest node ahead that a lock's waiter cannot hold together with. */
export function blockerOf(contenders: readonly Contender[], index: number): Contender {
  const isShared = contenders[index]!.claim.mode === 'shared';
  return contenders.findLast(({ claim }, i) => i < index && !(isShared && claim.mode === 'shared'))!;
}
