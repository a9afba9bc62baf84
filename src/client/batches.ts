/**
 * Lets the joins and departures of one turn of the event loop, in many lines, share their requests. On a session with
 * little in flight each goes by itself, at once.
 *
 *     multi       a create for each line, then create, setData and delete of <the first line>/~new
 *     multiRead   a listing of each of those lines
 *     multi       a delete for each departure
 *
 * Tokens: the nodes of one multi share a `czxid`, so it has at most one for each line. Its reply has no stat for a
 * create, so the `setData` of the scratch node gives that of the same transaction.
 *
 * Order: a line's later joins go singly, behind the outcome of its batched one. Departures go ahead of joins, and
 * both ahead of a query's fence. A refused departure goes again behind them, so tries and queries ask `leaving`.
 *
 * Recovery: a batch is sent once. Each step is told what its own request would have got, if that is known, and
 * carries on from there as it would have alone. One refusal fails them all, and then each is sent by itself.
 */
import type { Create, Failure, Read, Reply, ReplyTo, Request, Results, Write } from '../core/connection.js';
import { detached } from '../core/context.js';
import { SMALL_BATCH_BYTES, stepBytes } from '../core/packet-size.js';
import { parentOf } from '../core/paths.js';
import type { Platform } from '../core/platform.js';
import { ANY_VERSION, NO_DATA } from '../core/znode.js';
import { SCAFFOLD } from '../format/contender-name.js';
import { failed, type Answer } from './replies.js';

/** What batches need of their session. */
interface Sender {
  readonly platform: Platform;
  readonly isBusy: boolean;
  send<R extends Request>(request: R): Promise<ReplyTo<R>>;
  request(request: Request): Promise<Answer<unknown>>;
  readTogether(reads: readonly Read[]): Promise<Results['multiRead'] | undefined>;
}

/** Fewer joins than this would not pay for the scratch node. */
const FEWEST_JOINS = 4;

/** What became of a create in a batch. */
export interface Joined {
  /** Of its `stat`, only `czxid` and `ctime` are the node's own. */
  readonly reply: Reply<Results['create']>;
  /** Its folder's children, read after it. */
  readonly names?: string[] | undefined;
}

/** With nothing, the create has not been made: send it before returning. */
type CarryOn = (joined?: Joined) => void;

interface Join {
  readonly folder: string;
  readonly write: Create;
  readonly carryOn: CarryOn;
  /** The later joins of its line. */
  readonly followers: CarryOn[];
}

interface Departure {
  readonly write: Extract<Write, { op: 'delete' }>;
  readonly resolve: (answer: Answer<unknown> | Promise<Answer<unknown>>) => void;
}

export class Batches {
  readonly #session: Sender;
  readonly #chrootBytes: number;
  /** By folder, from the call until the outcome. */
  readonly #unsettled = new Map<string, Join>();
  /** The answer to each folder's last departure, until it has come. */
  readonly #leaving = new Map<string, Promise<unknown>>();
  #joins: Join[] = [];
  #departures: Departure[] = [];
  #departing = 0;

  constructor(session: Sender, chroot: string) {
    this.#session = session;
    this.#chrootBytes = Buffer.byteLength(chroot);
  }

  /** While it is false, a join or a departure may simply be sent. */
  get isCrowded(): boolean {
    return this.#unsettled.size > 0 || this.#departing > 0 || this.#session.isBusy;
  }

  /** Makes a line's node and lists the line. `carryOn` must not throw. */
  join(write: Create, carryOn: CarryOn): void {
    const folder = parentOf(write.path);
    const earlier = this.#unsettled.get(folder);
    if (earlier) return void earlier.followers.push(carryOn);
    this.#flushSoon();
    const join = { folder, write, carryOn, followers: [] };
    this.#unsettled.set(folder, join);
    this.#joins.push(join);
  }

  /** Deletes a node, and answers as `Session.request` does. */
  delete(write: Departure['write']): Promise<Answer<unknown>> {
    if (!this.isCrowded) return this.#session.request(write);
    this.#flushSoon();
    this.#departing++;
    const folder = parentOf(write.path);
    const answered = new Promise<Answer<unknown>>((resolve) => this.#departures.push({ write, resolve }));
    this.#leaving.set(folder, answered);
    return answered.finally(() => this.#leaving.get(folder) === answered && this.#leaving.delete(folder));
  }

  /** Until this resolves, a listing of the folder may show a node whose deletion has been asked for. */
  leaving(folder: string): Promise<unknown> | undefined {
    return this.#leaving.get(folder);
  }

  flush(): void {
    const [departures, joins] = [this.#departures, this.#joins];
    if (departures.length + joins.length === 0) return;
    this.#departures = [];
    this.#joins = [];
    detached(() => {
      for (const batch of this.#cut(departures, 0)) void this.#depart(batch);
      for (const batch of this.#cut(joins, 3)) void this.#arrive(batch);
    });
  }

  #flushSoon(): void {
    if (this.#departures.length + this.#joins.length === 0)
      this.#session.platform.afterTurn(() => this.flush());
  }

  /** Each batch leaves room for `spare` more steps like its first. */
  #cut<Step extends { readonly write: Write }>(steps: readonly Step[], spare: number): Step[][] {
    const batches: Step[][] = [];
    let room = 0;
    for (const step of steps) {
      const bytes = stepBytes(step.write) + this.#chrootBytes;
      if (bytes > room) {
        batches.push([]);
        room = SMALL_BATCH_BYTES - spare * bytes;
      }
      room -= bytes;
      batches.at(-1)!.push(step);
    }
    return batches;
  }

  async #depart(batch: readonly Departure[]): Promise<void> {
    const session = this.#session;
    const writes = batch.map(({ write }) => write);
    const reply = writes.length > 1 ? await session.send({ op: 'multi', writes }) : undefined;
    this.#departing -= batch.length;
    // The node's absence would otherwise be taken for someone else's doing.
    const resent = reply !== undefined && failed(reply, 'CONNECTION_LOSS');
    for (const { write, resolve } of batch) {
      if (reply?.ok) resolve(reply);
      else resolve(session.request(write).then((answer) => (resent ? { ...answer, resent } : answer)));
    }
  }

  async #arrive(batch: readonly Join[]): Promise<void> {
    const outcomes = batch.length < FEWEST_JOINS ? [] : await this.#create(batch);
    for (const [i, { folder, carryOn, followers }] of batch.entries()) {
      this.#unsettled.delete(folder);
      carryOn(outcomes[i]);
      for (const follower of followers) follower();
    }
  }

  async #create(batch: readonly Join[]): Promise<(Joined | undefined)[]> {
    const { folder: first, write: model } = batch[0]!;
    const path = `${first}/${SCAFFOLD}`;
    const writes: Write[] = [
      ...batch.map(({ write }) => write),
      { op: 'create', path, data: NO_DATA, acl: model.acl, mode: 'persistent' },
      { op: 'setData', path, data: NO_DATA, version: ANY_VERSION },
      { op: 'delete', path, version: ANY_VERSION },
    ];
    const [reply, listings] = await Promise.all([
      this.#session.send({ op: 'multi', writes, isBatch: true }),
      this.#session.readTogether(batch.map(({ folder }): Read => ({ op: 'getChildren', path: folder }))),
    ]);
    return batch.map((_, i) => {
      const listing = listings?.[i];
      if (!reply.ok) {
        if (reply.code === 'CONNECTION_LOSS') return { reply };
        return listing && failed(listing, 'NO_NODE') ? { reply: listing as Failure } : undefined;
      }
      const value = { path: reply.value[i]!.path!, stat: reply.value.at(-2)!.stat! };
      return { reply: { ok: true, value }, names: listing?.ok ? listing.value : undefined };
    });
  }
}
