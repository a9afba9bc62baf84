import { noop, type Undo } from '../../core/undo.js';
import type { Clock } from './surroundings.js';

/** Where a lane ends. */
export interface Receiver<T> {
  /** Its timers bring the items, so a paused machine gets none. */
  readonly clock: Clock;
  receive(item: T): void;
  /** All that was due together has been received. */
  rest?(): void;
}

/** Carries items in order, each after a delay of its own. */
export class Lane<T> {
  readonly #clock: Clock;
  readonly #receiver: Receiver<T>;
  #queue: { readonly item: T; readonly dueMs: number }[] = [];
  #heldUntilMs = -Infinity;
  #isBlocked = false;
  #isDelivering = false;
  #stopTimer: Undo = noop;

  constructor(clock: Clock, receiver: Receiver<T>) {
    this.#clock = clock;
    this.#receiver = receiver;
  }

  get items(): T[] {
    return this.#queue.map(({ item }) => item);
  }

  get isEmpty(): boolean {
    return this.#queue.length === 0;
  }

  /** It arrives after this call, whatever the delay. */
  push(item: T, delayMs: number): void {
    if (this.#queue.push({ item, dueMs: this.#clock.now() + delayMs }) === 1) this.#arm();
  }

  /** With no delay and nothing in the way, it arrives within this call, which saves a turn of the simulation. */
  pass(item: T, delayMs: number): void {
    const isFree = this.isEmpty && !this.#isBlocked && this.#heldUntilMs <= this.#clock.now();
    if (delayMs === 0 && isFree) this.#receiver.receive(item);
    else this.push(item, delayMs);
  }

  /** Makes it the next to arrive. */
  putBack(item: T, delayMs: number): void {
    this.#queue.unshift({ item, dueMs: this.#clock.now() + delayMs });
    this.#arm();
  }

  holdFor(lengthMs: number): void {
    this.#heldUntilMs = Math.max(this.#heldUntilMs, this.#clock.now() + lengthMs);
    this.#arm();
  }

  setBlocked(isBlocked: boolean): void {
    this.#isBlocked = isBlocked;
    this.#arm();
  }

  clear(): void {
    this.#queue = [];
    this.#stopTimer();
  }

  #nextMs(): number {
    const [next] = this.#queue;
    return next && !this.#isBlocked ? Math.max(next.dueMs, this.#heldUntilMs) : Infinity;
  }

  #arm(): void {
    if (this.#isDelivering) return;
    this.#stopTimer();
    const atMs = this.#nextMs();
    this.#stopTimer =
      atMs === Infinity
        ? noop
        : this.#receiver.clock.exactlyAfter(Math.max(0, atMs - this.#clock.now()), () => this.#deliver(atMs));
  }

  #deliver(atMs: number): void {
    const untilMs = Math.max(atMs, this.#clock.now());
    this.#stopTimer = noop;
    this.#isDelivering = true;
    try {
      while (this.#nextMs() <= untilMs) this.#receiver.receive(this.#queue.shift()!.item);
      this.#receiver.rest?.();
    } finally {
      this.#isDelivering = false;
      this.#arm();
    }
  }
}
