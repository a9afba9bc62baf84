/**
 * A worker's ephemeral node, on which all its claims stand.
 *
 * Safety: others take a claim back only once this node has gone. It goes with the session, by when the lease has run
 * out, or by `end()`, after the claims have been lost. A worker whose lease has lapsed starts again under a new name.
 */
import type { HeldNode } from '../../client/guard.js';
import { failed, valueOf } from '../../client/replies.js';
import type { Session } from '../../client/session.js';
import type { Site } from '../../client/site.js';
import { creation, deletion } from '../../client/tree.js';
import { withWatcher } from '../../client/watcher.js';
import { Cancellation } from '../../core/cancellation.js';
import { HoldLostError } from '../../core/errors.js';
import { noop, type Undo } from '../../core/undo.js';
import { closedMarkOf, runningFolder, workerPath, type Ledger } from '../../format/executor.js';
import type { Incarnation } from '../../synchronizer/cell/incarnation.js';

const DELETED = "the executor was destroyed, or this worker's node was deleted";

export class Presence implements HeldNode {
  readonly id: string;
  readonly site: Site;
  readonly session: Session;
  readonly heldPath: string;
  guardedWrites = 0;
  /** Cancelled with a `HoldLostError`. */
  readonly lost = new Cancellation();
  /** The claims that stand on it, by name, each with what to do if it is cancelled. */
  readonly claims = new Map<string, () => void>();
  readonly incarnation: Incarnation<Ledger>;
  readonly #stopListening: Undo;

  /** Call `end()` afterwards, whatever `begin()` does. */
  constructor(incarnation: Incarnation<Ledger>, session: Session) {
    this.id = session.platform.uuid().slice(-12);
    this.site = incarnation.site;
    this.session = session;
    this.heldPath = workerPath(incarnation.folder, this.id);
    this.incarnation = incarnation;
    this.#stopListening = session.lease.term.onCancel((why) => this.lose(why as string));
  }

  async begin(): Promise<void> {
    const reply = await this.session.request(creation(this.site.runtime, this.heldPath, 'ephemeral'));
    // The folder goes with the executor, and then this read says so.
    if (failed(reply, 'NO_NODE')) await this.incarnation.read(this.session);
    if (!failed(reply, 'NODE_EXISTS')) valueOf(reply, this.site.path);
  }

  isValid(): boolean {
    return this.session.lease.isValid() && !this.lost.cancelled;
  }

  lose(why: string): void {
    this.lost.cancel(new HoldLostError(`the claim was lost: ${why}`, this.site));
  }

  /** Hears of cancellations, for which its node is written to. It rejects once it is lost. */
  listen(): Promise<void> {
    return withWatcher(this.session, async (watcher) => {
      for (let version = 0; ; await watcher.next(this.lost)) {
        const node = await this.lost.race(watcher.readIfPresent('getData', this.heldPath));
        if (!node) return this.lose(DELETED);
        if (node.stat.version !== version) await this.lost.race(this.#findCancelled());
        version = node.stat.version;
      }
    });
  }

  /** Asks the server, and is lost if its node has gone. */
  async stands(): Promise<boolean> {
    if (!(await this.session.read('exists', this.heldPath))) this.lose(DELETED);
    return !this.lost.cancelled;
  }

  /** Call it as the client closes. The session is kept for the mark's reply, as it is for a body that must stop. */
  close(mayHaveClaims: boolean): void {
    const { runtime } = this.site;
    const isMarked = mayHaveClaims && this.isValid();
    this.lose('the client was closed');
    if (!isMarked) return;
    const body = runtime.drain.beginBody(undefined, true);
    const mark = workerPath(this.incarnation.folder, closedMarkOf(this.id));
    void this.session
      .send(creation(runtime, mark, 'persistent'))
      .then(() => runtime.drain.endBody(body, true));
  }

  /** Call it once it is lost. On a `close()` the node is left to the session, which keeps it for as long as bodies may need to stop. */
  async end(): Promise<void> {
    this.#stopListening();
    if (this.site.runtime.ended.cancelled) return;
    const reply = await this.session.request(deletion(this.heldPath));
    if (!reply.ok && !failed(reply, 'NO_NODE', 'SESSION_ENDED')) this.session.retryLater(() => this.end());
  }

  async #findCancelled(): Promise<void> {
    const before = [...this.claims.keys()];
    const listing = await this.session.read('getChildren', runningFolder(this.incarnation.folder));
    const standing = new Set(listing?.children);
    for (const name of before) if (!standing.has(name)) (this.claims.get(name) ?? noop)();
  }
}
