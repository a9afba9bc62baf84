/**
 * Keeps one client's appends to one path in the order of their calls, whatever each must wait for on its way.
 *
 * They reach the combiner in rounds, one at a time. A round takes calls from the front for as long as they are
 * ready. The first that writes nothing, or fails, cuts it: those behind write nothing either, and go again in a
 * later round. So no call is written while an earlier one may yet be.
 */
import { perClient } from '../../client/runtime.js';
import type { Site } from '../../client/site.js';
import type { Wait } from '../../client/wait.js';
import { afterContinuations } from '../../core/platform.js';
import { noop } from '../../core/undo.js';
import type { Cell } from './cell.js';
import type { JustRead, Step } from './combiner.js';

/** After a cut, a round takes twice the calls that got through and this many more, and not a whole long backlog. */
const SPARE_CALLS = 16;

const BEHIND = { result: Symbol('behind'), isTentative: true } as const;

export interface Round {
  /** The serial of the last call that was made before it began. */
  readonly lastSerial: number;
  /** The serial of the call that has cut it. */
  cutAt: number;
}

export interface Append<S, R> extends Step<S, R> {
  /** Its call has more to write, so it cuts the round too. */
  readonly hasMore?: boolean;
}

let callsMade = 0;

/** Any call with a higher serial has been made after this one. */
export function lastSerial(): number {
  return callsMade;
}

const orders = perClient<Order>();

/** One client's calls on one path. It lasts for as long as there are any. */
class Order {
  /** In order, each with the means to start it while it is ready for a round. */
  readonly places = new Map<Place, ((round: Round) => void) | undefined>();
  /** The calls of the round under way. */
  readonly running = new Set<Place>();
  /** The calls that have yet to learn that they must wait. */
  readonly unparked = new Set<Place>();
  /** The call that waits for room. */
  blocker: Place | undefined;
  #last: { readonly round: Round; readonly calls: readonly Place[] } | undefined;
  #most = Infinity;
  #isDue = false;

  /** Starts a round if it can, once the calls that are made together have all come. */
  advance(): void {
    if (this.#isDue || this.running.size > 0 || this.places.size === 0) return;
    this.#isDue = true;
    void afterContinuations().then(() => {
      this.#isDue = false;
      this.#start();
    });
  }

  #start(): void {
    const last = this.#last;
    const through = last?.calls.filter(({ serial }) => serial < last.round.cutAt).length ?? 0;
    if (last) this.#most = Math.max(2 * through + SPARE_CALLS, last.round.cutAt < Infinity ? 0 : this.#most);
    const round = { lastSerial: callsMade, cutAt: Infinity };
    for (const [place, start] of this.places) {
      if (!start || this.running.size >= this.#most) break;
      this.running.add(place);
      start(round);
    }
    if (this.running.size > 0) this.#last = { round, calls: [...this.running] };
  }
}

/** One call's place in the order. */
export class Place {
  readonly serial = ++callsMade;
  readonly wait: Wait;
  readonly #order: Order;
  #round: Round | undefined;

  private constructor(order: Order, wait: Wait) {
    this.#order = order;
    this.wait = wait;
  }

  /** Takes the next place before it returns, and keeps it while `body` runs. */
  static async keep<T>({ runtime, path }: Site, wait: Wait, body: (place: Place) => Promise<T>): Promise<T> {
    const table = orders(runtime);
    const order = table.get(path) ?? new Order();
    table.set(path, order);
    const place = new Place(order, wait);
    order.places.set(place, undefined);
    if (order.blocker) wait.park(noop);
    else order.unparked.add(place);
    try {
      return await body(place);
    } finally {
      if (order.blocker === place) order.blocker = undefined;
      order.unparked.delete(place);
      order.places.delete(place);
      if (order.places.size === 0) table.delete(path);
      order.advance();
    }
  }

  /** Applies a change to an attached cell, once all earlier calls have been written or are about to be. */
  async update<S extends object, R>(
    cell: Cell<S>,
    change: (state: S, round: Round) => Append<S, R>,
    justRead?: JustRead<S>,
  ): Promise<R> {
    const { serial, wait } = this;
    const order = this.#order;
    if (order.blocker === this) order.blocker = undefined;
    for (;;) {
      let round: Round | undefined;
      try {
        const ready = new Promise<Round>((start) => order.places.set(this, start));
        order.advance();
        const own = (this.#round = round = await wait.read(ready));
        // After a conflict the changes run again, from the first.
        const inOrder = (state: S): Step<S, R | symbol> => {
          if (own.cutAt < serial) return BEHIND;
          const step = change(state, own);
          own.cutAt = step.writes && !step.hasMore ? Infinity : serial;
          return step;
        };
        const result = await wait.outcome(cell.submit(inOrder, wait, justRead));
        if (result !== BEHIND.result) return result as R;
      } catch (error) {
        if (round) round.cutAt = Math.min(round.cutAt, serial);
        throw error;
      } finally {
        order.places.set(this, undefined);
        order.running.delete(this);
        order.advance();
      }
    }
  }

  /** Its last update found no room. That goes for the calls behind it too, whose timeouts may therefore fire. */
  foundFull(): void {
    const order = this.#order;
    if (!this.wait.isTry) order.blocker = this;
    for (const place of order.unparked) {
      if (!order.blocker && place.serial > this.#round!.lastSerial) break;
      if (place.serial < this.serial) continue;
      order.unparked.delete(place);
      place.wait.park(noop);
    }
  }
}
