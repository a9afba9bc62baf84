/**
 * Permits that go with their holder's session: a line in which each node's name carries its weight, and a
 * cell that holds the size. A node is admitted when the weights up to it fit.
 */
import type { Observable } from 'rxjs';
import type { Reader } from '../../client/replies.js';
import { attempting, type Site, type Wait } from '../../client/wait.js';
import { MIN_INT } from '../../core/arguments.js';
import { permitsClaim } from '../../format/contender-name.js';
import { IllegalMonitorStateError } from '../../core/errors.js';
import { isBetween, isDigits } from '../../format/record.js';
import type { Cell } from '../../synchronizer/cell/cell.js';
import type { Incarnation } from '../../synchronizer/cell/incarnation.js';
import { countAdmitted, permitsOf, type Capacity, type View } from '../../format/rules.js';
import { Line } from '../../synchronizer/line/line.js';
import { Roster } from '../../synchronizer/line/roster.js';
import { Context, type TaskState } from '../../synchronizer/hold/context.js';
import { holdOn, type Hold } from '../../synchronizer/hold/hold.js';
import { LooseHolds } from '../../synchronizer/hold/loose-holds.js';
import { Possession } from '../lock/possession.js';
import { checkNoOverflow, semaphoreCell, type Permits, type SemaphoreState, type Sized } from './permits.js';

/** See `Capacity`. */
interface Size extends Sized {
  readonly peak: number;
  readonly floor: string;
}

/** The permits of one `acquire`. */
interface Portion {
  readonly possession: Possession;
  readonly hold: Hold;
  readonly task: TaskState | undefined;
  permits: number;
}

function capacityOf({ size, peak, floor }: Size, zxid: bigint = 0n): Capacity {
  return { size, peak, floor: BigInt(floor), zxid };
}

function availableIn(view: View): number {
  return view.capacity!.size - permitsOf(view.contenders.slice(0, countAdmitted(view)));
}

export class LeasedPermits implements Permits {
  readonly state$: Observable<SemaphoreState>;
  readonly #cell: Cell<Size>;
  readonly #fair: boolean;
  readonly #portions = new LooseHolds<Portion>();
  #releasable = 0;
  #line: Line | undefined;

  constructor(site: Site, size: number, fair: boolean) {
    const initial = { leased: true, size, peak: size, floor: '-1' };
    this.#cell = semaphoreCell(
      site,
      initial,
      (fields) =>
        isBetween(fields.peak, 0) && isBetween(fields.size, MIN_INT, fields.peak) && isDigits(fields.floor),
    );
    this.#fair = fair;
    let roster: Roster | undefined;
    this.state$ = this.#cell.stream('semaphore', async (incarnation, reader) => {
      const { view, state } = await (roster ??= new Roster(this.#lineOf(incarnation).folder)).readState(
        reader,
      );
      return { ...state, permits: view.capacity!.size, available: availableIn(view) };
    });
  }

  async acquire(
    permits: number,
    wait: Wait,
    scoped: boolean,
  ): Promise<{ hold: Hold; release: () => Promise<void> }> {
    const { task } = Context.current();
    const line = this.#line ?? this.#lineOf(await this.#cell.attach(wait));
    const possession = new Possession(
      await this.#portions.admit(wait, () => line.acquire(permitsClaim(permits), wait)),
    );
    const hold = holdOn(possession, () => {
      if (this.#portions.delete(portion)) this.#releasable -= portion.permits;
      return possession.surrender();
    });
    const portion: Portion = { possession, hold, task, permits };
    if (!scoped && permits === 0) {
      // It has waited its turn, and no `release(n)` would ever come for its node.
      await line.folder.runtime.whileReachable(hold.release());
    } else if (!scoped) {
      this.#portions.add(portion);
      this.#releasable += permits;
    }
    return { hold, release: () => hold.release() };
  }

  async release(permits: number): Promise<void> {
    if (permits > this.#releasable) {
      const message = `cannot release ${permits} when this object holds ${this.#releasable} from acquire; for permits that anyone may release, use { leased: false }`;
      throw new IllegalMonitorStateError(message, this.#cell.site);
    }
    const released: Promise<void>[] = [];
    for (let left = permits; left > 0;) {
      const portion = this.#choose(left);
      const taken = Math.min(left, portion.permits);
      released.push(taken === portion.permits ? portion.hold.release() : this.#releasePart(portion, taken));
      left -= taken;
    }
    await Promise.all(released);
  }

  async available(): Promise<number> {
    return availableIn(await this.#view());
  }

  queueLength(): Promise<number> {
    return this.#cell.query((incarnation, reader) => this.#lineOf(incarnation).countWaiting(reader));
  }

  async drain(): Promise<number> {
    for (let refused: number | undefined; ;) {
      const view = await this.#view();
      const available = availableIn(view);
      if (available < 0)
        return this.#changeSize((size, held) => [Math.max(size, held), Math.min(size - held, 0)]);
      if (available === 0 || available === refused || countAdmitted(view) < view.contenders.length) return 0;
      if (await attempting(this.#cell.site, (wait) => this.acquire(available, wait, false))) return available;
      refused = available;
    }
  }

  resize(sizeAfter: (size: number) => number): Promise<void> {
    return this.#changeSize((size) => [sizeAfter(size), undefined]);
  }

  async destroy(): Promise<void> {
    await this.#cell.destroy();
    this.#line?.stopHandOffs();
  }

  /** Those who were admitted under the old size stay so: a lowered size evicts nobody. */
  async #changeSize<R>(change: (size: number, held: number) => [size: number, result: R]): Promise<R> {
    const { contenders } = await this.#view();
    const outcome = await this.#cell.update((state) => {
      const holders = contenders.slice(0, countAdmitted({ contenders, capacity: capacityOf(state) }));
      const [size, result] = change(state.size, permitsOf(holders));
      if (checkNoOverflow(this.#cell.site.path, size) === state.size) return { result };
      // Another resize may have seen a later line than this one has.
      const last = holders.at(-1)?.place ?? -1n;
      const floor = last > BigInt(state.floor) ? String(last) : state.floor;
      return { result, state: { ...state, size, floor, peak: Math.max(state.peak, size) } };
    });
    this.#line?.stopHandOffs();
    return outcome;
  }

  /** Permits are alike, but their holds are not, so the likeliest to be the caller's own goes first. */
  #choose(wanted: number): Portion {
    const { task } = Context.current();
    const portions = this.#portions;
    return (
      portions.find((each) => each.task === task && each.permits === wanted) ??
      portions.find((each) => each.task === task) ??
      portions.find((each) => each.permits === wanted) ??
      portions.find(() => true)!
    );
  }

  async #releasePart(portion: Portion, permits: number): Promise<void> {
    portion.permits -= permits;
    this.#releasable -= permits;
    portion.possession.throwIfLost();
    await portion.possession.ticket.keepOnly(portion.permits);
  }

  #view(): Promise<View> {
    return this.#cell.query((incarnation, reader) => this.#lineOf(incarnation).folder.view(reader));
  }

  #lineOf(incarnation: Incarnation<Size>): Line {
    const readCapacity = async (reader: Reader): Promise<Capacity> => {
      const { state, stat } = await incarnation.read(reader);
      this.#line?.noteSize(stat.mzxid);
      return capacityOf(state, stat.mzxid);
    };
    const options = {
      family: 'Semaphore',
      fair: this.#fair,
      incarnation: incarnation.id,
      readCapacity,
    } as const;
    return (this.#line ??= new Line(incarnation.site, options));
  }
}
