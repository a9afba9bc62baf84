/**
 * Writes that commit only while a hold stands.
 *
 * Each multi opens with a check of the hold's node, so the server refuses one that comes after the node has gone,
 * however long its sender was paused. A node may also pass to another caller of the same client, which no server
 * sees. So the hold must be valid at each send, and its node is not handed on until the write is settled.
 */
import { wanted } from '../core/arguments.js';
import type { Cancellation } from '../core/cancellation.js';
import type { Failure, Write } from '../core/connection.js';
import { ClosedError, ConnectionError, HoldLostError, OutcomeUnknownError } from '../core/errors.js';
import type { Hold, WriteOptions } from '../core/hold.js';
import { errorOf } from './replies.js';
import type { Session } from './session.js';
import type { Site } from './site.js';
import { presence } from './tree.js';

/** An ephemeral node that a hold stands on. */
export interface HeldNode {
  readonly site: Site;
  readonly session: Session;
  /** Where a request that is sent now will find it. */
  readonly heldPath: string;
  /** How many writes that depend on it may yet be committed. */
  guardedWrites: number;
}

/** What stands behind a hold. */
export interface Held {
  /** Cancelled with a `HoldLostError`. What is lost never comes back. */
  readonly lost: Cancellation;
  nodes(): readonly HeldNode[];
}

/** The key of the method by which a hold shows that. */
export const HELD = Symbol('held');

type OwnHold = Hold & { [HELD](): Held };

/** One call's dependence on a hold. */
export class Guard {
  readonly #site: Site;
  readonly #hold: OwnHold;
  readonly #pinned = new Set<HeldNode>();
  #checked: { readonly session: Session; readonly step: Write }[] = [];

  constructor(site: Site, hold: Hold) {
    if (typeof (hold as Partial<OwnHold> | null)?.[HELD] !== 'function')
      throw new TypeError(wanted('ifHeld', 'the hold that a lock, leased permits or leadership gave', hold));
    this.#site = site;
    this.#hold = hold as OwnHold;
    if (this.#nodes().some((node) => node.site.runtime !== site.runtime))
      throw new TypeError('ifHeld must be a hold of the client that writes, but got one of another client');
  }

  /** The steps to put first in a multi that is sent now. Throws unless the hold is valid. */
  checks(): Write[] {
    if (!this.#hold.isValid()) throw this.#notHeld();
    this.#checked = this.#nodes().map((node) => {
      if (!this.#pinned.has(node)) node.guardedWrites++;
      this.#pinned.add(node);
      return { session: node.session, step: presence(node.heldPath) };
    });
    return this.#checked.map(({ step }) => step);
  }

  /** The error for a multi that failed at this one of the last `checks`. The holder is told too. */
  refused(failure: Failure, index: number): Error {
    const { session, step } = this.#checked[index]!;
    if (failure.code !== 'NO_NODE') return errorOf(failure, step.path);
    session.audit.review([step], { ...failure, step: 0 });
    return this.#notHeld();
  }

  /** Runs the call. */
  async over<T>(call: () => Promise<T>): Promise<T> {
    try {
      this.checks();
      return await call();
    } catch (error) {
      // Such a write may land at any time, so its nodes are never handed on.
      if (error instanceof OutcomeUnknownError) this.#pinned.clear();
      const isCut = error instanceof ConnectionError || error instanceof ClosedError;
      throw isCut && !this.#hold.isValid() ? this.#notHeld() : error;
    } finally {
      for (const node of this.#pinned) node.guardedWrites--;
    }
  }

  #nodes(): readonly HeldNode[] {
    return this.#hold[HELD]().nodes();
  }

  #notHeld(): HoldLostError {
    const { lost } = this.#hold[HELD]();
    const why = lost.reason instanceof HoldLostError ? ` (${lost.reason.message})` : '';
    const message = `nothing was written, since the hold in ifHeld ${lost.cancelled ? 'was lost' : 'has ended'}${why}`;
    return new HoldLostError(message, { path: this.#site.path, cause: lost.reason });
  }
}

/** For the one method of a class that takes no `ifHeld`, where ignoring it would write without the hold. */
export function refuseGuard(method: string, options: unknown): void {
  if ((options as WriteOptions | undefined)?.ifHeld !== undefined)
    throw new TypeError(`${method} takes no ifHeld, so nothing was done`);
}

export async function guarding<T>(site: Site, hold: Hold, call: (guard: Guard) => Promise<T>): Promise<T> {
  const guard = new Guard(site, hold);
  return guard.over(() => call(guard));
}
