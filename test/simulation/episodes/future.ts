/** Several race to end a future, which is then destroyed at once. One wins, and all who learn the outcome learn that one. */
import { CancellationError, CompletableFuture, ExecutionError } from 'zookeeper-concurrent';
import type { Actor } from '../../history/actor.js';
import type { Dice } from '../../../src/testing/explore/dice.js';
import type { Stage } from '../stage.js';
import { Waiters } from './destroy-gates.js';

function named(error: unknown): string {
  if (error instanceof CancellationError) return 'cancelled';
  if (error instanceof ExecutionError) return (error.cause as Error).message;
  throw error;
}

export async function future(stage: Stage, dice: Dice): Promise<void> {
  const { path } = stage;
  const futureOf = (actor: Actor) => new CompletableFuture<string>(actor.client, path);
  const outcomes = new Set<string>();
  const learn = (actor: Actor, outcome: string) =>
    actor.insist(outcomes.add(outcome).size === 1, 'future', `it ended as ${[...outcomes].join(' and ')}`);
  const waiters = new Waiters(stage);
  for (const actor of await stage.some()) {
    const get = async () => learn(actor, await futureOf(actor).get().catch(named));
    waiters.all.push(
      await stage.beginWaiting(actor, () => waiters.call(actor, { op: 'other', what: 'get' }, get)),
    );
  }
  waiters.hinder(dice);

  let [wins, unanswered] = [0, 0];
  const end = (actor: Actor) =>
    actor.call(path, { op: 'other', what: 'complete' }, async () => {
      const [object, id] = [futureOf(actor), actor.uniqueId()];
      const [outcome, attempt] = dice.pick<[string, () => Promise<boolean>]>([
        [id, () => object.complete(id)],
        [id, () => object.completeExceptionally(new Error(id))],
        ['cancelled', () => object.cancel()],
      ]);
      unanswered++;
      const hasWon = await attempt();
      unanswered--;
      if (hasWon) learn(actor, outcome);
      wins += Number(hasWon);
      actor.insist(wins === 1 || (wins === 0 && unanswered > 0), 'future', `${wins} callers were told true`);
    });
  await stage.several(1, 3, () => stage.persist(end));
  await stage.destroy(futureOf);
  await waiters.ended();
  waiters.insistAllPassed();
}
