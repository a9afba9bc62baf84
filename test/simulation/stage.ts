/** What an episode has at its disposal. An episode is one story on a path of its own, in which any clients take part. */
import { REFUSED, type Actor } from '../history/actor.js';
import type { Dice } from '../../src/testing/explore/dice.js';
import type { Outcome } from '../history/history.js';
import type { World } from './world.js';

export type Episode = (stage: Stage, dice: Dice) => Promise<void>;

/** A call that is under way. */
export interface Pending {
  readonly actor: Actor;
  readonly done: Promise<Outcome>;
  readonly isSettled: () => boolean;
  /** Whether a session of its client has expired since it began. */
  readonly hasExpired: () => boolean;
}

export class Stage {
  constructor(
    readonly world: World,
    readonly path: string,
    private readonly dice: Dice,
  ) {}

  async anyone(): Promise<Actor> {
    return this.dice.pick(await this.world.actors());
  }

  /** At least one client, each of them once. */
  async some(): Promise<Actor[]> {
    const all = await this.world.actors();
    const sure = this.dice.pick(all);
    return all.filter((actor) => actor === sure || this.dice.chance(0.6));
  }

  /** An object for each of some clients. Each has been used, and so belongs to the primitive's present life. */
  async acquainted<T>(
    make: (actor: Actor) => T,
    use: (object: T) => Promise<unknown>,
  ): Promise<[Actor, T][]> {
    const pairs: [Actor, T][] = [];
    while (pairs.length === 0) {
      const introduce = async (actor: Actor) => {
        const object = make(actor);
        const outcome = await actor.call(this.path, { op: 'other', what: 'look' }, () =>
          use(object).then(() => undefined),
        );
        if (outcome === 'ok') pairs.push([actor, object]);
      };
      await Promise.all((await this.some()).map(introduce));
    }
    return pairs;
  }

  /** Has one client after another make a call, until it succeeds. */
  async persist(call: (actor: Actor) => Promise<Outcome>): Promise<void> {
    while ((await call(await this.anyone())) !== 'ok');
  }

  destroy(make: (actor: Actor) => { destroy(): Promise<void> }, life = this.path): Promise<void> {
    return this.persist((actor) => actor.call(life, { op: 'destroy' }, () => make(actor).destroy()));
  }

  /** Tells the checker a semaphore's size, and sends nothing. */
  declareSize(size: number): Promise<void> {
    return this.persist((actor) =>
      actor.call(this.path, { op: 'resize', size }, async () =>
        actor.client.state === 'closed' ? REFUSED : undefined,
      ),
    );
  }

  begin(actor: Actor, call: () => Promise<Outcome>): Pending {
    const { server } = this.world;
    const expiries = server.expiriesOf(actor.name);
    let isSettled = false;
    return {
      actor,
      done: call().finally(() => (isSettled = true)),
      isSettled: () => isSettled,
      hasExpired: () => server.expiriesOf(actor.name) > expiries,
    };
  }

  /** Begins a call, and waits until it has a node or is over. No other call of its client may be about to join. */
  async beginWaiting(actor: Actor, call: () => Promise<Outcome>): Promise<Pending> {
    const nodes = () => this.world.server.contenders(this.path, actor.name);
    const before = new Set(nodes());
    const pending = this.begin(actor, call);
    await this.world.until(() => pending.isSettled() || nodes().some((node) => !before.has(node)));
    return pending;
  }

  pause(): Promise<void> {
    return this.world.sleep(this.dice.pick([0, 1, 5, 20, 60]));
  }

  /** Runs between `fewest` and `most` of these side by side. */
  async several(fewest: number, most: number, part: () => Promise<unknown>): Promise<void> {
    await Promise.all(Array.from({ length: this.dice.between(fewest, most) }, () => part()));
  }
}
