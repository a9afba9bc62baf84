/**
 * A phaser goes through a few phases, with anyone arriving. Each arrival counts once, nobody passes before all have
 * arrived and `onAdvance` has finished, that runs again only for a reason, and every waiter is woken.
 */
import { firstValueFrom } from 'rxjs';
import { ConnectionError, IllegalStateError, Phaser } from 'zookeeper-concurrent';
import { Interruption, REFUSED, type Actor } from '../../history/actor.js';
import type { Dice } from '../../../src/testing/explore/dice.js';
import { HookedPhaser } from '../../support/hooked-phaser.js';
import type { Stage } from '../stage.js';

/** One run of `onAdvance`. */
interface Run {
  readonly phase: number;
  readonly isExcused: () => boolean;
  end?: 'returned' | 'threw';
}

class Meeting {
  readonly #parties: number;
  readonly #isHooked: boolean;
  readonly #objects = new Map<Actor, Phaser>();
  readonly #runs: Run[] = [];
  /** The phase of each arrival that is known to have counted. */
  readonly #counted: number[] = [];
  /** Those, and the ones that may have. */
  #most = 0;

  constructor(
    private readonly stage: Stage,
    private readonly dice: Dice,
  ) {
    this.#parties = dice.between(1, 3);
    this.#isHooked = dice.chance(0.7);
  }

  /** Some client and what it sees. Its object has then been used, and cannot bring the phaser back after the end. */
  async look(): Promise<{ actor: Actor; phase: number; unarrived: number }> {
    let seen!: { actor: Actor; phase: number; unarrived: number };
    await this.stage.persist((actor) =>
      this.#call(actor, 'look', async (object) => {
        const least = this.#counted.length;
        await object.getPhase();
        const state = await firstValueFrom(object.state$, { defaultValue: undefined });
        if (!state) return REFUSED;
        const { phase, arrived, unarrived } = state;
        const total = phase * this.#parties + arrived;
        actor.insist(
          total >= least && total <= this.#most,
          'phaser',
          `${total} arrivals, not ${least} to ${this.#most}`,
        );
        return void (seen = { actor, phase, unarrived });
      }),
    );
    return seen;
  }

  arrive(actor: Actor, waits: boolean) {
    return this.#call(actor, 'arrive', async (object) => {
      this.#most++;
      try {
        if (waits) return this.#passed(actor, await object.arriveAndAwaitAdvance());
        const phase = await object.arrive();
        this.#counted.push(phase);
        const fellows = this.#counted.filter((each) => each === phase).length;
        return actor.insist(fellows <= this.#parties, 'phaser', `${fellows} arrived at phase ${phase}`);
      } catch (error) {
        if (error instanceof IllegalStateError || error instanceof ConnectionError) this.#most--;
        if (error instanceof IllegalStateError && this.#isHooked) return REFUSED;
        throw error;
      }
    });
  }

  wait(actor: Actor, phase: number) {
    return this.#call(actor, 'awaitAdvance', async (object) => {
      const next = await object.awaitAdvance(phase);
      actor.insist(next > phase, 'phaser', `a waiter for phase ${phase} got ${next}`);
      this.#passed(actor, next);
    });
  }

  #passed(actor: Actor, next: number): void {
    actor.insist(
      this.#most >= next * this.#parties,
      'phaser',
      `phase ${next} began after ${this.#most} arrivals`,
    );
    const hasRun = this.#runs.some(({ phase, end }) => phase === next - 1 && end === 'returned');
    actor.insist(hasRun || !this.#isHooked, 'phaser', `phase ${next} began before onAdvance had finished`);
  }

  #call(actor: Actor, what: string, body: (object: Phaser) => Promise<unknown>) {
    const { path } = this.stage;
    const object =
      this.#objects.get(actor) ??
      (this.#isHooked
        ? new HookedPhaser(actor.client, path, this.#parties, (phase) => this.#onAdvance(actor, phase))
        : new Phaser(actor.client, path, this.#parties));
    this.#objects.set(actor, object);
    return actor.call(path, { op: 'other', what }, () => body(object));
  }

  async #onAdvance(actor: Actor, phase: number): Promise<boolean> {
    const { dice } = this;
    const { world } = this.stage;
    const isDisturbed = () => world.server.expiriesOf(actor.name) > 0 || actor.client.state === 'closed';
    const rivals = this.#runs.filter((run) => run.phase === phase && run.end !== 'threw' && !run.isExcused());
    actor.insist(rivals.length === 0 || isDisturbed(), 'phaser', `onAdvance ran again for phase ${phase}`);
    actor.insist(
      this.#most >= (phase + 1) * this.#parties,
      'phaser',
      `onAdvance ran early for phase ${phase}`,
    );
    const run: Run = { phase, isExcused: isDisturbed };
    const mayMisbehave = this.#runs.push(run) <= 4;
    if (mayMisbehave && dice.chance(0.15)) {
      run.end = 'threw';
      throw new Interruption('onAdvance');
    }
    if (mayMisbehave && dice.chance(0.15)) world.end(actor, dice.pick(['close', 'crash'] as const));
    else if (mayMisbehave && dice.chance(0.2)) world.partition(actor, 1.5 * actor.setting.sessionTimeout);
    await world.sleep(dice.pick([0, 5, 50, 3000]));
    run.end = 'returned';
    return false;
  }
}

export async function phaser(stage: Stage, dice: Dice): Promise<void> {
  const meeting = new Meeting(stage, dice);
  const arrivals: Promise<unknown>[] = [];
  for (let rounds = dice.between(1, 3); rounds > 0; rounds--) {
    const waiters: Promise<unknown>[] = [];
    const { phase } = await meeting.look();
    await stage.several(1, 2, async () => waiters.push(meeting.wait((await meeting.look()).actor, phase)));
    // It cannot know which arrivals are still under way, so some spill into the next phase.
    for (
      let now;
      (now = await meeting.look()).phase === phase;
      await stage.world.sleep(dice.pick([0, 20, 300]))
    ) {
      if (now.unarrived === 0) await meeting.wait(now.actor, phase);
      else arrivals.push(meeting.arrive(now.actor, dice.chance(0.5)));
    }
    await Promise.all(waiters);
  }
  await stage.destroy((actor) => new Phaser(actor.client, stage.path));
  await Promise.all(arrivals);
}
