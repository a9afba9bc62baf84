/**
 * The life of one node, from joining a line to being admitted.
 *
 * Safety: a node is admitted only by a listing that contains it, in which the rule admits it. Later nodes
 * get later places, and a place is handed on only by its holder, so nothing can get ahead of it afterwards.
 * The one shortcut is `#onDeck`.
 *
 * Liveness: a waiter always watches a node that must go, or be marked, before it can be admitted.
 */
import { Lookout } from '../../client/lookout.js';
import { SessionEnded } from '../../client/replies.js';
import type { Cancellation } from '../../core/cancellation.js';
import type { Claim } from '../../format/contender-name.js';
import { nameOf } from '../../core/paths.js';
import { noop } from '../../core/timers.js';
import { ANY_VERSION } from '../../core/znode.js';
import { blockerOf, countAdmitted, permitsOf, type Capacity, type View } from '../../format/rules.js';
import { STATE_NODE, type Contender } from '../../format/line.js';
import type { Folder } from './folder.js';
import type { OwnNode } from './entry.js';

export interface Errand {
  readonly claim: Claim;
  /** The line is moving fast, so it pays to spend requests on being ready early. */
  readonly hurry: boolean;
  readonly stop: Cancellation;
  /** The node has joined, and must wait. */
  blocked(): void;
  /** A semaphore's size has changed. */
  resized(): void;
}

/** In a hurry, this many of a semaphore's waiters watch for releases at once, rather than one. */
const HURRIED_FRONT = 4;

export class Queueing {
  readonly #folder: Folder;
  readonly #node: OwnNode;
  readonly #errand: Errand;
  #lookout: Lookout | undefined;
  /** A semaphore's waiter is at the front, where any release may admit it, so it watches the whole list. */
  #atFront = false;

  constructor(folder: Folder, node: OwnNode, errand: Errand) {
    this.#folder = folder;
    this.#node = node;
    this.#errand = errand;
  }

  /** Gives the node's place once it is admitted on a valid lease, or `undefined` if someone deleted it. */
  async run(): Promise<bigint | undefined> {
    try {
      const place = await this.#waitForAdmission(await this.#join());
      const { session } = this.#node;
      while (!session.lease.isValid()) if (!(await session.untilConnected())) throw new SessionEnded();
      return place;
    } finally {
      this.#lookout?.close();
    }
  }

  /** The listing travels with the create, so a free lock costs one round trip. */
  async #join(): Promise<View> {
    const joined = this.#folder.join(this.#node, this.#errand.claim);
    const early = this.#folder.view(this.#node.session);
    // If the create fails, its error is the one to report.
    early.catch(noop);
    await joined;
    const view = await early;
    return this.#indexIn(view) >= 0 ? view : this.#look();
  }

  async #waitForAdmission(first: View): Promise<bigint | undefined> {
    const { claim, hurry, stop } = this.#errand;
    for (let view = first; ; view = await this.#look()) {
      const { contenders, capacity } = view;
      const index = this.#indexIn(view);
      if (index < 0) return undefined;
      const { place } = contenders[index]!;
      const admitted = countAdmitted(view);
      if (index < admitted) {
        if (capacity && index < contenders.length - 1) this.#mark();
        return place;
      }
      this.#errand.blocked();
      stop.throwIfCancelled();
      if (capacity) await this.#waitForPermits(contenders, capacity, index, admitted);
      else if (hurry && claim.family === 'ReentrantLock') {
        if (await this.#onDeck(contenders[index - 2], contenders[index - 1]!)) return place;
      } else await this.#untilChanged(blockerOf(contenders, index));
    }
  }

  async #untilChanged(contender: Contender): Promise<void> {
    if (await this.#watch(contender.name)) await this.#watcher().next(this.#errand.stop);
  }

  /**
   * Lists the line while the node just ahead still holds, so as to enter the moment that one goes. This is
   * safe in a plain lock's line, where nobody hands a place on, if that node was the only one ahead and
   * ours is known to be intact. Events keep their order only on one link. Gives false to ask for a new look.
   */
  async #onDeck(secondAhead: Contender | undefined, ahead: Contender): Promise<boolean> {
    if (secondAhead) await this.#untilChanged(secondAhead);
    const { link } = this.#node.session;
    const [view, theirs, ours] = await Promise.all([
      secondAhead && this.#look(),
      this.#watch(ahead.name),
      this.#watch(this.#node.name),
    ]);
    const index = view ? this.#indexIn(view) : 1;
    if (!ours || index < 0 || index > 1) return false;
    if (index === 1 && view && view.contenders[0]!.name !== ahead.name) return false;
    if (index === 0 || !theirs) return true;
    const [event, another] = await this.#watcher().next(this.#errand.stop);
    return !link.cancelled && !another && event?.type === 'NodeDeleted' && nameOf(event.path) === ahead.name;
  }

  /** Behind the front, a waiter watches one a little ahead, which marks its node when it is admitted. */
  async #waitForPermits(
    contenders: readonly Contender[],
    capacity: Capacity,
    index: number,
    admitted: number,
  ): Promise<void> {
    if (!this.#atFront) {
      const leader = index - (this.#errand.hurry ? HURRIED_FRONT : 1);
      if (leader < admitted) return void (this.#atFront = true);
      const [now, stat] = await Promise.all([
        this.#folder.readCapacity(this.#watcher()),
        this.#watch(contenders[leader]!.name),
      ]);
      if (!stat || now?.zxid !== capacity.zxid) return;
      // A node that was last in line when admitted has no mark, and may look like a waiter after a shrink.
      const mayHold =
        stat.czxid < capacity.zxid && permitsOf(contenders.slice(0, leader + 1)) <= capacity.peak;
      if (stat.version > 0 || mayHold) return void (this.#atFront = true);
    }
    await this.#watcher().next(this.#errand.stop);
  }

  /** Tells the waiters behind that this node holds. If it has been released meanwhile, that tells them too. */
  #mark(): void {
    const { session, path } = this.#node;
    void session.request({ op: 'setData', path, data: this.#folder.data(), version: ANY_VERSION });
  }

  #look(): Promise<View> {
    return this.#folder.view(this.#atFront ? this.#watcher() : this.#node.session);
  }

  async #watch(name: string): Promise<{ czxid: bigint; version: number } | undefined> {
    return (await this.#watcher().readIfPresent('getData', `${this.#folder.path}/${name}`))?.stat;
  }

  #watcher(): Lookout {
    return (this.#lookout ??= new Lookout(this.#node.session, (_type, path) => {
      if (nameOf(path) === STATE_NODE) this.#errand.resized();
    }));
  }

  #indexIn({ contenders }: View): number {
    const { name } = this.#node;
    return contenders.findIndex((contender) => contender.name === name);
  }
}
