/** Timers in the order in which they fire: by time, and of those due together, the one set first. A binary heap. */
export interface Timer {
  readonly dueMs: number;
  readonly order: number;
  readonly callback: () => void;
  /** Its place in the heap, or -1 once it has left. */
  index: number;
}

function precedes(a: Timer, b: Timer): boolean {
  return a.dueMs < b.dueMs || (a.dueMs === b.dueMs && a.order < b.order);
}

export class TimerQueue {
  readonly #heap: Timer[] = [];
  #added = 0;

  get size(): number {
    return this.#heap.length;
  }

  get first(): Timer | undefined {
    return this.#heap[0];
  }

  some(test: (timer: Timer) => boolean): boolean {
    return this.#heap.some(test);
  }

  add(dueMs: number, callback: () => void): Timer {
    const timer = { dueMs, order: this.#added++, callback, index: -1 };
    this.#settle(timer, this.#heap.length);
    return timer;
  }

  /** It does no harm if the timer has left already. */
  remove(timer: Timer): void {
    if (timer.index < 0) return;
    const last = this.#heap.pop()!;
    if (last !== timer) this.#settle(last, timer.index);
    timer.index = -1;
  }

  /** Moves the gap at `index` up or down to where the timer belongs, and puts it there. */
  #settle(timer: Timer, index: number): void {
    const heap = this.#heap;
    while (index > 0 && precedes(timer, heap[(index - 1) >> 1]!)) index = this.#move((index - 1) >> 1, index);
    for (let child = 2 * index + 1; child < heap.length; child = 2 * index + 1) {
      if (child + 1 < heap.length && precedes(heap[child + 1]!, heap[child]!)) child++;
      if (!precedes(heap[child]!, timer)) break;
      index = this.#move(child, index);
    }
    heap[index] = timer;
    timer.index = index;
  }

  #move(from: number, to: number): number {
    (this.#heap[to] = this.#heap[from]!).index = to;
    return from;
  }
}
