/**
 * An admitted entry's dealings with people. Once it has lasted a second, it keeps a notice in its node and listens
 * for a request to go. Until then it costs one timer. format/holder.ts has the nodes.
 *
 * It goes on after the hold is lost, since the node keeps others out for as long as a hung holder has it.
 */
import { perClient } from '../../client/runtime.js';
import { withWatcher, type Watcher } from '../../client/watcher.js';
import { Cancellation } from '../../core/cancellation.js';
import { detached } from '../../core/context.js';
import { HoldLostError } from '../../core/errors.js';
import { textBytes } from '../../core/packet-size.js';
import { noop, type Undo } from '../../core/undo.js';
import { ANY_VERSION } from '../../core/znode.js';
import { evictionPath, type InnerWait, type Notice } from '../../format/holder.js';
import type { Task } from '../hold/task.js';
import type { Entry, Folder } from './entry.js';

/** A hold, or a wait inside one, is published once it has lasted this long. */
export const PUBLISH_AFTER_MS = 1000;
/** Each write wakes the next waiter, so a count that keeps changing is written no more often than this. */
const RECOUNT_MS = 500;
const MAX_WAITS_BYTES = 32 * 1024;
const BYTES_PER_WAIT = 32;

/** A wait for a lock, at its path on the server. */
export interface LongWait {
  readonly path: string;
  readonly sinceMs: number;
}

/** A caller that has the entry. */
export interface Tenant {
  readonly entry: Entry;
  /** The Task in which it called. */
  readonly task: Task | undefined;
  /** How many holds it has, with its re-entries. */
  readonly holds: number;
  readonly sinceMs: number;
  /** Its call's label, or else its Task's name. */
  readonly label: string | undefined;
  readonly waits: ReadonlySet<LongWait> | undefined;
  isValid(): boolean;
  revoke(error: HoldLostError): void;
}

/** By folder. */
const tenures = perClient<Set<Tenure>>();

/** Those of this client's callers who have an entry in a folder, validly or not. */
export function tenantsIn({ site, path }: Folder): Tenant[] {
  return [...(tenures(site.runtime).get(path) ?? [])].flatMap(({ tenants }) => tenants);
}

export function holdsOf(tenants: readonly Tenant[]): number {
  return tenants.reduce((sum, { holds }) => sum + holds, 0);
}

export class Tenure {
  readonly entry: Entry;
  /** Oldest first. */
  readonly tenants: Tenant[] = [];
  readonly #countWaiting: () => number;
  readonly #ended = new Cancellation();
  #watcher: Watcher | undefined;
  #stopTimer: Undo;
  #isRecountDue = false;
  #published = '';
  #reads = 0;

  /** `countWaiting` says how many local callers wait behind the entry. Call `end()` when the entry goes. */
  constructor(entry: Entry, countWaiting: () => number = () => 0) {
    this.entry = entry;
    this.#countWaiting = countWaiting;
    const table = tenures(entry.site.runtime);
    table.set(entry.folder.path, (table.get(entry.folder.path) ?? new Set<Tenure>()).add(this));
    this.#stopTimer = entry.session.platform.after(PUBLISH_AFTER_MS, () => this.#begin(), true);
  }

  /** What the notice says may have changed. */
  refresh(): void {
    this.#watcher?.wake();
  }

  /** The count of local waiters, or of read holds, may have changed. */
  recount(): void {
    if (!this.#watcher || this.#isRecountDue) return;
    this.#isRecountDue = true;
    const due = (): void => {
      this.#isRecountDue = false;
      this.refresh();
    };
    this.#stopTimer = this.entry.session.platform.after(RECOUNT_MS, due, true);
  }

  end(): void {
    const { site, path } = this.entry.folder;
    const table = tenures(site.runtime);
    const here = table.get(path);
    if (here?.delete(this) && here.size === 0) table.delete(path);
    this.#stopTimer();
    this.#watcher = undefined;
    this.#ended.cancel();
  }

  /** It ends with the entry or the session. If the server refuses the read, the hold just cannot be evicted. */
  #begin(): void {
    detached(() => withWatcher(this.entry.session, (watcher) => this.#attend(watcher))).catch(noop);
  }

  async #attend(watcher: Watcher): Promise<void> {
    const { entry } = this;
    this.#watcher = watcher;
    for (;;) {
      const [request] = await Promise.all([
        watcher.read('exists', evictionPath(entry.folder.path, entry.place)),
        this.#publish(),
      ]);
      if (request) return this.#evict();
      await watcher.next(this.#ended);
    }
  }

  #evict(): void {
    this.entry.transferable = false;
    const error = new HoldLostError('the hold was lost: it was evicted', this.entry.folder.site);
    // A copy, since a holder may release as soon as it is told.
    for (const tenant of this.tenants.slice()) tenant.revoke(error);
  }

  /** Sent once only, since its age would be out of date. A new link wakes the watcher for another go. */
  async #publish(): Promise<void> {
    const { entry } = this;
    const { session, path } = entry;
    const [oldest] = this.tenants;
    if (!oldest) return;
    if (entry.claim.mode === 'shared' && !this.#isRecountDue) this.#reads = holdsOf(this.tenants);
    const notice: Notice = {
      label: this.tenants.find(({ label }) => label !== undefined)?.label,
      localWaiters: this.#countWaiting() || undefined,
      reads: this.#reads > 1 ? this.#reads : undefined,
      waitsFor: this.#waits(oldest),
    };
    const text = JSON.stringify([path, notice]);
    if (text === this.#published) return;
    const data = entry.data({ ...notice, heldMs: Math.round(session.platform.now() - oldest.sinceMs) });
    const reply = await session.send({ op: 'setData', path, data, version: ANY_VERSION });
    this.#published = reply.ok ? text : '';
  }

  /** One for each lock, as many as fit. */
  #waits(oldest: Tenant): InnerWait[] | undefined {
    const byPath = new Map<string, InnerWait>();
    let bytes = 0;
    for (const { path, sinceMs } of this.tenants.flatMap(({ waits }) => [...(waits ?? [])])) {
      if (byPath.has(path)) continue;
      if ((bytes += textBytes(path) + BYTES_PER_WAIT) > MAX_WAITS_BYTES) break;
      byPath.set(path, { path, afterMs: Math.round(sinceMs - oldest.sinceMs) });
    }
    return byPath.size > 0 ? [...byPath.values()] : undefined;
  }
}
