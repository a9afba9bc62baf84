import type { Site } from '../../client/site.js';
import type { Wait } from '../../client/wait.js';
import { EMPTY_LEDGER, EXECUTOR, type Ledger } from '../../format/executor.js';
import { Cell } from '../../synchronizer/cell/cell.js';
import type { JustRead } from '../../synchronizer/cell/combiner.js';
import { transact, type Move, type Transaction } from './transaction.js';

export type Settings = Partial<Pick<Ledger, 'capacity' | 'keepMs'>>;

/** One object's way to an executor's nodes. Its first write stores the settings that it was given. */
export class Store {
  readonly site: Site;
  readonly cell: Cell<Ledger>;
  #unstored: Settings | undefined;

  constructor(site: Site, settings: Settings) {
    this.site = site;
    this.cell = new Cell(site, EXECUTOR, {
      initial: { ...EMPTY_LEDGER, ...settings },
      onlyWritesCreate: true,
    });
    this.#unstored = settings;
  }

  /** As `Cell.update`. */
  update<R>(move: Move<R>, wait?: Wait): Promise<R> {
    return this.#transact(move, (change) => this.cell.update(change, wait));
  }

  /** As `Cell.submit`. */
  submit<R>(move: Move<R>, wait: Wait, justRead?: JustRead<Ledger>): Promise<R> {
    return this.#transact(move, (change) => this.cell.submit(change, wait, justRead));
  }

  async #transact<R>(move: Move<R>, update: Parameters<typeof transact<R>>[1]): Promise<R> {
    const result = await transact(this.site, update, (tx) => (this.#configure(tx), move(tx)));
    this.#unstored = undefined;
    return result;
  }

  #configure(tx: Transaction): void {
    if (!this.#unstored) return;
    const { capacity = tx.state.capacity, keepMs = tx.state.keepMs } = this.#unstored;
    if (capacity !== tx.state.capacity) tx.change({ capacity });
    if (keepMs !== tx.state.keepMs) tx.change({ keepMs, sweepAt: tx.state.sweepAt === null ? null : 0 });
  }
}
