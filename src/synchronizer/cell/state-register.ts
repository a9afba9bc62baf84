/** A cell's `~state`, as its writers see it. */
import type { Session } from '../../client/session.js';
import type { Site } from '../../client/site.js';
import { applied, DROPPED, UNKNOWN, type Outcome } from '../../client/write-once.js';
import { DestroyedError } from '../../core/errors.js';
import { snapshotOf, turnsPath, type Snapshot } from '../../format/cell.js';
import type { Incarnation } from './incarnation.js';
import { fitted, type Register, type Swap } from './register.js';

export class StateRegister<S extends object> implements Register<S, Snapshot<S>> {
  readonly site: Site;
  readonly key: string;
  readonly folder: string;
  readonly turns: string;
  readonly #incarnation: Incarnation<S>;

  constructor(incarnation: Incarnation<S>) {
    this.site = incarnation.site;
    this.key = this.folder = incarnation.folder;
    this.turns = turnsPath(this.folder);
    this.#incarnation = incarnation;
  }

  read(session: Session): Promise<Snapshot<S>> {
    return this.#incarnation.read(session);
  }

  confirm(session: Session): Promise<Snapshot<S>> {
    return this.read(session);
  }

  swap(base: Snapshot<S>, state: S, recent: string[], isFrugal: boolean): Swap<Snapshot<S>> {
    const incarnation = this.#incarnation;
    const encode = (): Buffer => incarnation.encode(state, recent);
    return {
      writes: incarnation.swap(base, isFrugal ? fitted(encode, recent, base.stat.dataLength) : encode()),
      applied: (results) => {
        const stat = results.findLast((result) => result.stat)!.stat!;
        return snapshotOf(incarnation.schema, { id: base.id, state, recent, stat });
      },
    };
  }

  async trace(now: Session, base: Snapshot<S>, id: string): Promise<Outcome<number | undefined>> {
    const incarnation = this.#incarnation;
    const found = await incarnation.read(now).catch(async (error: unknown) => {
      // Whoever was waiting for this very write may have destroyed the cell since.
      if (error instanceof DestroyedError && (await incarnation.readLast(now))?.recent.includes(id))
        return 'last' as const;
      throw error;
    });
    if (found === 'last') return applied(undefined);
    const { recent, stat } = found;
    if (recent.includes(id)) return applied(recent.at(-1) === id ? stat.mtime : undefined);
    const writesSince = (stat.version - base.stat.version) >>> 0;
    return writesSince <= recent.length ? DROPPED : UNKNOWN;
  }

  destroyed(): Error {
    return this.#incarnation.destroyed();
  }
}
