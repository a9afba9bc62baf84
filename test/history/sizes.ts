/** What the size of one leased semaphore may have been. A change that is unsettled may land at any time. */
import { mayHaveHappened, only, succeeded, type Operation, type Violation } from './history.js';

export class Sizes {
  readonly #resizes: Operation<'resize'>[];
  readonly #reductions: Operation<'reduce'>[];
  /** The drains that may have found more held than the size, and raised it to that. */
  readonly #raises: Operation[];

  constructor(operations: readonly Operation[]) {
    const possible = operations.filter(mayHaveHappened);
    this.#resizes = only(possible, 'resize');
    this.#reductions = only(possible, 'reduce');
    this.#raises = only(possible, 'drainPermits').filter(({ output }) => !((output as number) >= 0));
  }

  /** The largest that may have been in force between two places. */
  largest(from = 0, to = Infinity): number {
    const lessReductions = (change: Operation, size: number) =>
      size -
      this.#reduced(
        (each) => succeeded(change) && follows(each, change) && succeeded(each) && each.end < from,
      );
    const peak = () => this.#resizes.reduce((most, { size }) => Math.max(most, size), 0);
    return [
      ...this.#inForce(this.#resizes, from, to).map((resize) => lessReductions(resize, resize.size)),
      ...this.#inForce(this.#raises, from, to).map((raise) => lessReductions(raise, peak())),
    ].reduce((most, size) => Math.max(most, size), -Infinity);
  }

  smallest(from = 0, to = Infinity): number {
    return this.#inForce(this.#resizes, from, to)
      .map(
        (resize) =>
          resize.size -
          this.#reduced((each) => each.start < to && !(succeeded(each) && follows(resize, each))),
      )
      .reduce((least, size) => Math.min(least, size), Infinity);
  }

  /** The changes that no resize had certainly replaced before `from`. */
  #inForce<Change extends Operation>(changes: readonly Change[], from: number, to: number): Change[] {
    const replacedAt =
      this.#resizes.findLast((resize) => succeeded(resize) && resize.end < from)?.start ?? -1;
    return changes.filter((change) => change.start < to && !(succeeded(change) && change.end < replacedAt));
  }

  #reduced(counts: (reduction: Operation) => boolean): number {
    return this.#reductions.filter(counts).reduce((sum, { by }) => sum + by, 0);
  }
}

const follows = (later: Operation, earlier: Operation): boolean => later.start > earlier.end;

export function* checkSizes(operations: readonly Operation[]): Iterable<Violation> {
  const sizes = new Sizes(operations);
  for (const { call, start, end, output } of only(operations, 'readSize').filter(succeeded)) {
    const [size, lowest, highest] = [output as number, sizes.smallest(start, end), sizes.largest(start, end)];
    if (size < lowest || size > highest)
      yield { check: 'sizes', message: `${call} saw a size of ${size}, not ${lowest} to ${highest}` };
  }
}
