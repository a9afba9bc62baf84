/** The leased permits that one object has given out through `acquire`, which its `release(n)` may end. */
import type { Site } from '../../client/site.js';
import type { Wait } from '../../client/wait.js';
import { IllegalMonitorStateError } from '../../core/errors.js';
import { permitsClaim } from '../../format/contender-name.js';
import { Context, type TaskState } from '../../synchronizer/hold/context.js';
import { throwIfLost } from '../../synchronizer/hold/grant.js';
import { holdOn, type Hold } from '../../synchronizer/hold/hold.js';
import { LooseHolds } from '../../synchronizer/hold/loose-holds.js';
import type { LineGrant } from '../../synchronizer/line/line-grant.js';

/** The permits of one `acquire`. */
interface Portion {
  readonly grant: LineGrant;
  readonly hold: Hold;
  readonly task: TaskState | undefined;
  permits: number;
}

export class Portions {
  readonly #site: Site;
  readonly #portions: LooseHolds<Portion>;
  #releasable = 0;

  constructor(site: Site) {
    this.#site = site;
    this.#portions = new LooseHolds(site.runtime.platform);
  }

  /** `scoped` permits can be released only through their hold. */
  async acquire(permits: number, wait: Wait, scoped: boolean, take: () => Promise<LineGrant>): Promise<Hold> {
    const { task } = Context.current();
    const grant = await this.#portions.admit(wait, take);
    const hold = holdOn(grant, () => {
      if (this.#portions.delete(portion)) this.#releasable -= portion.permits;
      return grant.release();
    });
    const portion: Portion = { grant, hold, task, permits };
    if (!scoped && permits === 0) {
      // It has waited its turn, and no `release(n)` would ever come for its node.
      await this.#site.runtime.whileReachable(hold.release());
    } else if (!scoped) {
      this.#portions.add(portion);
      this.#releasable += permits;
    }
    return hold;
  }

  async release(permits: number): Promise<void> {
    if (permits > this.#releasable) {
      const message = `cannot release ${permits} when this object holds ${this.#releasable} from acquire; for permits that anyone may release, use { leased: false }`;
      throw new IllegalMonitorStateError(message, this.#site);
    }
    const released: Promise<void>[] = [];
    for (let left = permits; left > 0;) {
      const portion = this.#choose(left);
      const taken = Math.min(left, portion.permits);
      released.push(taken === portion.permits ? portion.hold.release() : this.#releasePart(portion, taken));
      left -= taken;
    }
    await Promise.all(released);
  }

  /** Permits are alike, but their holds are not, so the likeliest to be the caller's own goes first. */
  #choose(wanted: number): Portion {
    const { task } = Context.current();
    const portions = this.#portions;
    return (
      portions.find((each) => each.task === task && each.permits === wanted) ??
      portions.find((each) => each.task === task) ??
      portions.find((each) => each.permits === wanted) ??
      portions.find(() => true)!
    );
  }

  async #releasePart(portion: Portion, permits: number): Promise<void> {
    portion.permits -= permits;
    this.#releasable -= permits;
    throwIfLost(portion.grant);
    await portion.grant.entry.reduce(permitsClaim(portion.permits));
  }
}
