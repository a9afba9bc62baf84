import type { HeldNode } from '../../client/guard.js';
import { errorOf, failed, SessionEnded, valueOf, type Answer } from '../../client/replies.js';
import type { Session } from '../../client/session.js';
import type { Site } from '../../client/site.js';
import { creation, deletion, FolderMaker, presence } from '../../client/tree.js';
import { applied, DROPPED, UNKNOWN, writeOnce, type Outcome } from '../../client/write-once.js';
import { Cancellation } from '../../core/cancellation.js';
import type { Create, Reply, Results, Write } from '../../core/connection.js';
import { HoldLostError } from '../../core/errors.js';
import { nameOf } from '../../core/paths.js';
import { noop, type Undo } from '../../core/undo.js';
import { ANY_VERSION, type Stat } from '../../core/znode.js';
import { namePrefix, parseContender, type Claim } from '../../format/contender-name.js';
import type { Contender } from '../../format/line.js';

const DELETED = 'its node was deleted by someone else';

/** Where a line's nodes stand. */
export interface Folder {
  readonly site: Site;
  readonly path: string;
  /** An ancestor, or the folder itself, that joining must not bring back. If it is missing, that is `NO_NODE`. */
  readonly within?: string | undefined;
  /** What a node says about itself. */
  data(extra?: object): Buffer;
}

type Birth = Pick<Stat, 'czxid' | 'ctime'>;

type State =
  | { readonly is: 'joining' | 'gone' }
  /** Its create went unanswered, and the session ended before anyone could look. */
  | { readonly is: 'unknown' }
  | { readonly is: 'waiting'; readonly path: string; readonly stat: Birth }
  | { readonly is: 'admitted'; readonly path: string; readonly stat: Birth };

/**
 * Our own node in a line. Whatever replies are lost, there is at most one, and once it is removed there is none:
 * its name carries an id by which it can be found. Once admitted, it is valid for that term of the lease.
 */
export class Entry implements HeldNode {
  readonly folder: Folder;
  readonly session: Session;
  readonly id: string;
  claim: Claim;
  /** Its rank in the line, once it is admitted. */
  place = -1n;
  /** Cancelled with a `HoldLostError`. */
  readonly lost = new Cancellation();
  /** Whether it may still be granted to another local caller. */
  transferable = true;
  guardedWrites = 0;
  /** Whether its node may be deleted together with those of other lines. */
  isBatched = false;

  #state: State = { is: 'joining' };
  /** What its record has besides the folder's fields. */
  #fields: object | undefined;
  #stopWatchingLease: Undo = noop;
  #stopAuditing: Undo = noop;
  #onDeleted: (() => void) | undefined;
  /** The last change to the node. Changes go one at a time, since each needs the name that the last one left. */
  #changing: Promise<unknown> | undefined;
  /** The node that a swap under way will leave. */
  #nextPath: string | undefined;

  constructor(folder: Folder, session: Session, claim: Claim, id: string = session.platform.uuid()) {
    this.folder = folder;
    this.session = session;
    this.claim = claim;
    this.id = id;
  }

  get is(): State['is'] {
    return this.#state.is;
  }

  /** Empty while there is no node. */
  get path(): string {
    return 'path' in this.#state ? this.#state.path : '';
  }

  get heldPath(): string {
    return this.#nextPath ?? this.path;
  }

  get site(): Site {
    return this.folder.site;
  }

  get name(): string {
    return nameOf(this.path);
  }

  /** Of the transaction in which it joined. */
  get stat(): Birth {
    return (this.#state as { stat: Birth }).stat;
  }

  /** Its record. Whoever writes to the node starts from this. */
  data(extra?: object): Buffer {
    return this.folder.data({ ...this.#fields, ...extra });
  }

  /** The request that makes its node. `fields` go into its record. */
  creation(fields?: object): Create {
    this.#fields = fields;
    return creation(this.site.runtime, this.#pathFor(this.claim, ''), 'ephemeralSequential', this.data());
  }

  /**
   * Joins the end of the line. The first request is sent before this returns, so that the caller's next one
   * travels with it. After `stop`, a request that came to nothing is not repeated.
   * If the request has gone already, as a step of a batch, `known` is its reply. `alongside` is called after
   * each attempt has been sent.
   */
  async join(
    stop?: Cancellation,
    request: Create = this.creation(),
    known?: Reply<Results['create']>,
    alongside: () => void = noop,
  ): Promise<void> {
    const { session, folder } = this;
    const { site } = folder;
    let maker = known && failed(known, 'NO_NODE') ? new FolderMaker(site, folder.path) : undefined;
    for (let reply = maker ? undefined : known; ; reply = undefined) {
      // What a batch has made must be found, even if only to be removed.
      if (!reply) stop?.throwIfCancelled();
      const made = maker && session.share(`folder ${folder.path}`, () => maker!.attempt(session));
      made?.catch(noop);
      const sent = writeOnce(site, session, request, (now) => this.#find(now), reply);
      alongside();
      const outcome = await sent;
      if (outcome.is === 'applied') return void (this.#state = { is: 'waiting', ...outcome.value });
      if (outcome.is === 'unknown') {
        this.#state = { is: 'unknown' };
        throw outcome.cause ?? new SessionEnded();
      }
      await made;
      if (outcome.is === 'dropped') {
        if (!(await session.untilConnected(stop))) throw new SessionEnded();
      } else if (outcome.failure.code === 'NO_NODE' && folder.within !== folder.path) {
        maker ??= new FolderMaker(site, folder.path, folder.within);
      } else throw errorOf(outcome.failure, site.path);
    }
  }

  /** Like `join`, but the same write removes a node that holds nothing. It gets no `stat` of its own, so no token. */
  async joinInPlaceOf(spent: Entry, stop: Cancellation): Promise<void> {
    const { session, site } = this;
    const create = this.creation();
    const multi = { op: 'multi', writes: [deletion(spent.path), create] } as const;
    const outcome = stop.cancelled
      ? DROPPED
      : await writeOnce(site, session, multi, (now) => this.#find(now));
    if (outcome.is === 'applied') {
      const { path } = 'path' in outcome.value ? outcome.value : outcome.value[1]!;
      return void (this.#state = { is: 'waiting', path: path!, stat: spent.stat });
    }
    void spent.discard();
    if (outcome.is !== 'unknown') return this.join(stop);
    this.#state = { is: 'unknown' };
    throw outcome.cause ?? new SessionEnded();
  }

  /** With `onDeleted`, the heartbeat checks from now on that the node is there. */
  admit(place: bigint, onDeleted?: () => void, term: Cancellation = this.session.lease.term): void {
    this.#state = { is: 'admitted', path: this.path, stat: this.stat };
    this.place = place;
    this.#stopWatchingLease = term.onCancel((why) => this.lose(why as string));
    this.#onDeleted = onDeleted;
    this.#audit();
  }

  isValid(): boolean {
    return this.session.lease.isValid() && !this.lost.cancelled;
  }

  lose(why: string): void {
    if (!this.lost.cancelled)
      this.lost.cancel(new HoldLostError(`the hold was lost: ${why}`, this.folder.site));
  }

  /** Adds a second node at this one's place, so that no waiter can come between them. It is admitted too. */
  async addHeir(claim: Claim): Promise<Entry> {
    // The next local caller would hold beside the heir.
    this.transferable = false;
    const { session, folder } = this;
    const { term } = session.lease;
    const heir = new Entry(folder, session, claim);
    const path = heir.#pathFor(claim, this.#suffix());
    heir.#fields = this.#heirFields();
    // Set first: should the check fail on a repeat, an earlier copy may still have left the node.
    heir.#state = { is: 'waiting', path, stat: this.stat };
    const writes = [presence(this.path), creation(folder.site.runtime, path, 'ephemeral', heir.data())];
    try {
      const reply = await session.request({ op: 'multi', writes });
      if (failed(reply, 'NO_NODE', 'SESSION_ENDED'))
        this.lose(failed(reply, 'NO_NODE') ? DELETED : 'the session ended');
      else if (!failed(reply, 'NODE_EXISTS')) valueOf(reply, folder.site.path);
      this.isValid();
      this.lost.throwIfCancelled();
    } catch (error) {
      void heir.discard();
      throw error;
    }
    heir.admit(this.place, noop, term);
    return heir;
  }

  /** Swaps the node for one with a lesser claim and the same place, marked. Resolves as `release` does. */
  reduce(claim: Claim): Promise<void> {
    this.transferable = false;
    this.claim = claim;
    const swap = async (): Promise<boolean> => {
      const path = this.#pathFor(claim, this.#suffix());
      this.#fields = this.#heirFields();
      const data = this.data();
      const writes: Write[] = [
        deletion(this.path),
        creation(this.folder.site.runtime, path, 'ephemeral', data),
        { op: 'setData', path, data, version: ANY_VERSION },
      ];
      this.#stopAuditing();
      this.#nextPath = path;
      try {
        const wasThere = this.#wasThere(await this.session.request({ op: 'multi', writes }));
        this.#state = { is: 'admitted', path, stat: this.stat };
        return wasThere;
      } finally {
        this.#nextPath = undefined;
        this.#audit();
      }
    };
    return this.#confirm(this.#inTurn(swap));
  }

  /** Swaps the node of a try that has not won for a marked one at another's place, if that other is still there. */
  async moveBeside({ name, place }: Contender): Promise<Answer<unknown>> {
    const { session, folder } = this;
    const path = this.#pathFor(this.claim, parseContender(name)!.suffix);
    const fields = { ...this.#fields, place: String(place) };
    const data = folder.data(fields);
    const writes: Write[] = [
      presence(`${folder.path}/${name}`),
      { op: 'delete', path: this.path, version: 0 },
      creation(folder.site.runtime, path, 'ephemeral', data),
      { op: 'setData', path, data, version: 0 },
    ];
    const reply = await session.request({ op: 'multi', writes });
    // An unanswered copy may have moved it. Beyond the counter's top the name can stay, so it is the mark that tells.
    if (!reply.ok && !(reply.resent && (await session.read('exists', path))?.version)) return reply;
    this.#fields = fields;
    this.#state = { is: 'waiting', path, stat: this.stat };
    return { ok: true, value: undefined };
  }

  /** Gives the node up. Resolves when the server has confirmed that, or the link is known to be down. */
  release(): Promise<void> {
    return this.#confirm(this.#remove());
  }

  /** Another write of ours has deleted the node. */
  noteRemoved(): void {
    this.#stopAuditing();
    this.#state = { is: 'gone' };
  }

  /** Removes a node that holds nothing. Nobody is left to hear of a refusal, and it keeps trying. */
  discard(): Promise<void> {
    return this.#remove().then(noop, noop);
  }

  /** Gives false if someone else had deleted the node. */
  #remove(): Promise<boolean> {
    this.#stopWatchingLease();
    return this.#inTurn(async () => {
      if (this.is === 'unknown') await this.#findAgain();
      if (!this.path) return true;
      this.#stopAuditing();
      const { session } = this;
      const write = deletion(this.path);
      const reply = await (this.isBatched ? session.batches.delete(write) : session.request(write));
      try {
        const wasThere = this.#wasThere(reply);
        this.#state = { is: 'gone' };
        return wasThere;
      } catch (refused) {
        // The node blocks everyone behind it.
        this.session.retryLater(() => this.discard());
        throw refused;
      }
    });
  }

  /** The server refused the look for a node whose reply was lost. If that is there, it blocks everyone behind it. */
  async #findAgain(): Promise<void> {
    const { session } = this;
    try {
      const found = session.ended.cancelled ? DROPPED : await this.#find(session);
      if (found.is === 'applied') this.#state = { is: 'waiting', ...found.value };
    } catch {
      session.retryLater(() => this.discard());
    }
  }

  async #find(now: Session): Promise<Outcome<Results['create']>> {
    if (now !== this.session) return UNKNOWN;
    const { path: folder } = this.folder;
    const listing = await now.share(`names ${folder}`, (reader) => reader.read('getChildren', folder));
    const prefix = namePrefix(this.id);
    for (const name of listing?.children.filter((each) => each.startsWith(prefix)) ?? []) {
      const path = `${folder}/${name}`;
      const stat = await now.read('exists', path);
      if (stat?.ephemeralOwner === now.id) return applied({ path, stat });
    }
    return DROPPED;
  }

  #audit(): void {
    const onDeleted = this.#onDeleted;
    if (!onDeleted) return;
    this.#stopAuditing = this.session.audit.add(this.path, () => {
      this.#stopAuditing();
      this.lose(DELETED);
      onDeleted();
    });
  }

  #confirm(change: Promise<boolean>): Promise<void> {
    return this.session.link.bound(
      change.then((wasThere) => {
        if (wasThere) return;
        this.lose(DELETED);
        throw this.lost.reason;
      }),
    );
  }

  #wasThere(reply: Answer<unknown>): boolean {
    if (reply.ok || reply.code === 'SESSION_ENDED') return true;
    if (reply.code === 'NO_NODE') return reply.resent === true;
    throw errorOf(reply, this.folder.site.path);
  }

  #inTurn<T>(change: () => Promise<T>): Promise<T> {
    const changed = this.#changing?.then(change, change) ?? change();
    this.#changing = changed;
    return changed;
  }

  #heirFields(): object {
    return { ...this.#fields, place: String(this.place) };
  }

  #suffix(): string {
    return parseContender(this.name)!.suffix;
  }

  #pathFor(claim: Claim, suffix: string): string {
    return `${this.folder.path}/${namePrefix(this.id)}${claim.marker}${suffix}`;
  }
}
