/**
 * An update of an executor's cell that reads and writes the nodes in its folder too.
 *
 * Safety: those nodes change only together with the state. They are read after the state, and the write commits
 * only if that is unchanged. So whatever commits has seen them as they were. What does not commit may have seen a
 * mixture, and must not loop on it.
 *
 * A move is a plain synchronous function. When it asks for a node that has not been read, it is abandoned, and runs
 * again once the combiner has read all that its batch has asked for.
 */
import { EnsembleClock } from '../../client/ensemble-clock.js';
import type { Site } from '../../client/site.js';
import { BATCH_BYTES, bytesOf, creation, deletion, presence } from '../../client/tree.js';
import { Wait } from '../../client/wait.js';
import type { Write } from '../../core/connection.js';
import { isRefusal } from '../../core/errors.js';
import { FOREVER } from '../../core/limits.js';
import { ANY_VERSION, NO_DATA } from '../../core/znode.js';
import { EXECUTOR, type Ledger } from '../../format/executor.js';
import type { Change, Step } from '../../synchronizer/cell/combiner.js';
import { Incarnation } from '../../synchronizer/cell/incarnation.js';
import { readClock } from '../ensemble-time.js';
import { Unread, View } from './view.js';

/** Must be pure, but for what it does to its transaction. */
export type Move<R> = (tx: Transaction) => R;

/** About what a move writes, besides a user's value. */
const MOVE_BYTES = 512;
const TRIES = 3;

export class Transaction {
  readonly site: Site;
  readonly folder: string;
  readonly writes: Write[] = [];
  /** Its caller will look again, so finding nothing to do need not be vouched for. */
  isTentative = false;
  /** Its caller may write again within a few round trips. */
  keepsTurn = false;
  /** Hears each sending of its write. */
  onSent: (() => void) | undefined;
  /** The bytes of the value that it is about to write. */
  weight = 0;
  readonly #incarnation: Incarnation<Ledger>;
  readonly #view: View;
  readonly #isWary: boolean;
  #state: Ledger;
  #bytes = 0;

  constructor(incarnation: Incarnation<Ledger>, view: View, state: Ledger, isWary: boolean) {
    this.site = incarnation.site;
    this.folder = incarnation.folder;
    this.#incarnation = incarnation;
    this.#view = view;
    this.#state = state;
    this.#isWary = isWary;
  }

  get state(): Ledger {
    return this.#state;
  }

  /** Whether the server has refused this move once, so that it should take nothing on trust. */
  get isWary(): boolean {
    return this.#isWary;
  }

  /** Whether a move that could do more should leave the rest to another. */
  get isFull(): boolean {
    return this.#bytes > BATCH_BYTES / 2;
  }

  change(fields: Partial<Ledger>): void {
    this.#state = { ...this.#state, ...fields };
  }

  nextSerial(): number {
    this.change({ serial: this.#state.serial + 1 });
    return this.#state.serial;
  }

  /** It is at least this late, and no write before this one has taken it to be later. */
  now(): number {
    return Math.max(this.#view.base.stat.mtime, Math.floor(this.#clock().earliest()));
  }

  /** A time that is at least this far off. */
  after(delayMs: number): number {
    return delayMs === 0 ? this.now() : Math.max(this.now(), Math.ceil(this.#clock().latest())) + delayMs;
  }

  read(path: string): Buffer | null {
    return this.#view.read([path])[0]!;
  }

  /** Has these read side by side. */
  load(paths: readonly string[]): void {
    this.#view.read(paths);
  }

  /** In order. */
  list(folder: string): string[] {
    return this.#view.list(folder);
  }

  /** Whether `list` would have that name. All who ask of one folder share its listing, and none goes through it. */
  lists(folder: string, name: string): boolean {
    return this.#view.lists(folder, name);
  }

  create(path: string, data?: Buffer): void {
    this.#write(creation(this.site.runtime, path, 'persistent', data));
  }

  set(path: string, data: Buffer = NO_DATA): void {
    this.#write({ op: 'setData', path, data, version: ANY_VERSION });
  }

  /** Fails the move with `NO_NODE` unless the node exists. */
  require(path: string): void {
    this.writes.push(presence(path));
  }

  /** A node that someone has deleted by hand does not stop a wary move. */
  remove(path: string): void {
    if (!this.#isWary || this.read(path)) this.#write(deletion(path));
  }

  #write(write: Write): void {
    this.writes.push(write);
    this.#bytes += bytesOf(this.site.runtime, write);
    this.#view.write(write);
  }

  #clock(): EnsembleClock {
    const incarnation = this.#incarnation;
    const clock = EnsembleClock.of(incarnation.site.runtime);
    if (clock.isSharp()) return clock;
    this.#view.once(async () => {
      // The reading serves the whole batch, so it does not end with one caller.
      const wait = new Wait(incarnation.site, FOREVER);
      await readClock(incarnation, wait).finally(() => wait.finish());
    });
    return clock;
  }
}

/** Runs a move exactly once. `update` hands a change to the cell. */
export async function transact<R>(
  site: Site,
  update: (change: Change<Ledger, R>) => Promise<R>,
  move: Move<R>,
): Promise<R> {
  for (let tries = 1; ; tries++) {
    try {
      return await update((state, session, pass) =>
        stepOf(move, new Incarnation(site, EXECUTOR, pass.base.id), View.of(pass, session), state, tries > 1),
      );
    } catch (error) {
      // A worker's node may go at any moment, and any other may have been deleted by hand.
      if (tries === TRIES || !isRefusal(error, 'NO_NODE')) throw error;
    }
  }
}

function stepOf<R>(
  move: Move<R>,
  incarnation: Incarnation<Ledger>,
  view: View,
  before: Ledger,
  isWary: boolean,
): Step<Ledger, R> {
  const tx = new Transaction(incarnation, view, before, isWary);
  try {
    const result = view.atomically(() => move(tx));
    const { state, writes, onSent } = tx;
    const endsTurn = !tx.keepsTurn;
    if (state === before && writes.length === 0)
      return { result, endsTurn, ...(tx.isTentative && { isTentative: true }) };
    return { result, state, writes, endsTurn, onSent, onStamp: () => view.committed(writes, state) };
  } catch (error) {
    if (!(error instanceof Unread)) throw error;
    return { result: undefined as R, needs: { read: error.read, bytes: MOVE_BYTES + tx.weight } };
  }
}
