/** The leased permits that one object has given out through `acquire`, which its `release(n)` may end. */
import type { Site } from '../../client/site.js';
import type { Wait } from '../../client/wait.js';
import { IllegalMonitorStateError } from '../../core/errors.js';
import type { Hold } from '../../core/hold.js';
import { permitsClaim } from '../../format/contender-name.js';
import type { Holding } from '../../synchronizer/hold/body.js';
import { Scope } from '../../synchronizer/hold/context.js';
import { throwIfLost } from '../../synchronizer/hold/grant.js';
import { GrantHold } from '../../synchronizer/hold/hold.js';
import { ObjectHolds } from '../../synchronizer/hold/object-holds.js';
import { Task } from '../../synchronizer/hold/task.js';
import type { LineGrant } from '../../synchronizer/line/line-grant.js';
import type { LastSeen } from './last-seen.js';
import type { Release } from './permits.js';

/** The permits of one `acquire`. */
interface Portion {
  readonly grant: LineGrant;
  readonly hold: GrantHold;
  readonly task: Task | undefined;
  readonly unseen: boolean;
  /** How many it still has. */
  weight: number;
}

export class Portions {
  readonly #site: Site;
  readonly #portions: ObjectHolds<Portion>;
  readonly #seen: LastSeen;

  constructor(site: Site, seen: LastSeen) {
    this.#seen = seen;
    this.#site = site;
    this.#portions = new ObjectHolds(site.runtime.platform, (permits) => this.release(permits));
  }

  async acquire(
    permits: number,
    wait: Wait,
    release: Release,
    take: () => Promise<LineGrant>,
  ): Promise<Holding<Hold>> {
    const scoped = release === 'scoped';
    const task = Task.of(Scope.current());
    const grant = await this.#portions.admit(wait, scoped || release === 'by hold', take);
    this.#seen.took(grant);
    const hold = new GrantHold(grant, () => {
      this.#portions.delete(portion);
      this.#seen.gaveBack(grant);
      return grant.release();
    });
    const portion: Portion = { grant, hold, task, unseen: release === 'unseen', weight: permits };
    GrantHold.limit(hold, grant, this.#site, wait.limits.maxHoldMs);
    if (!scoped && permits === 0) {
      // It has waited its turn, and no `release(n)` would ever come for its node.
      await this.#site.runtime.whileReachable(hold.release());
    } else if (!scoped && wait.limits.maxHoldMs === undefined) {
      // One with a limit is like no other, so nobody else's `release(n)` may end it in place of their own.
      this.#portions.add(portion);
    }
    return { hold, grant, release: () => hold.release() };
  }

  async release(permits: number): Promise<void> {
    const { weight } = this.#portions;
    if (permits > weight) {
      const message = `cannot release ${permits} when this object holds ${weight} from acquire; for permits that anyone may release, use { leased: false }`;
      throw new IllegalMonitorStateError(message, this.#site);
    }
    const task = Task.of(Scope.current());
    const released: Promise<void>[] = [];
    for (let left = permits; left > 0;) {
      const portion = this.#choose(left, task);
      const taken = Math.min(left, portion.weight);
      released.push(taken < portion.weight ? this.#releasePart(portion, taken) : this.#end(portion, task));
      left -= taken;
    }
    await Promise.all(released);
  }

  /** Permits are alike, but their holds are not, so the likeliest to be the caller's own goes first. */
  #choose(wanted: number, task: Task | undefined): Portion {
    const portions = this.#portions;
    return (
      portions.find((each) => each.task === task && each.weight === wanted) ??
      portions.find((each) => each.task === task && each.unseen) ??
      portions.find((each) => each.task === task) ??
      portions.find((each) => each.weight === wanted) ??
      portions.find(() => true)!
    );
  }

  #end(portion: Portion, task: Task | undefined): Promise<void> {
    const isCallers =
      task && portion.task === task && !this.#portions.find((each) => each.task === task && each !== portion);
    return isCallers ? portion.hold.release() : this.#portions.releaseForAnyone(portion, portion.hold);
  }

  async #releasePart(portion: Portion, permits: number): Promise<void> {
    portion.weight -= permits;
    this.#portions.lighten(permits);
    throwIfLost(portion.grant);
    await portion.grant.reduce(permitsClaim(portion.weight));
  }
}
