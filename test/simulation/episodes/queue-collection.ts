/** A queue that is filled, read and emptied many items at a time. */
import {
  BlockingQueue,
  IllegalStateError,
  NoSuchElementError,
  OutcomeUnknownError,
} from 'zookeeper-concurrent';
import { REFUSED, type Actor } from '../../history/actor.js';
import type { Dice } from '../../../src/testing/explore/dice.js';
import type { Outcome } from '../../history/history.js';
import type { Stage } from '../stage.js';

/** The number of the `addAll`, and the item's place in it. */
type Item = [batch: number, index: number];

class Story {
  /** The items that are known to have been added. */
  readonly added: Item[] = [];
  readonly #capacity: number;
  #batches = 0;

  constructor(
    private readonly stage: Stage,
    private readonly dice: Dice,
  ) {
    this.#capacity = dice.pick([4, 1000]);
  }

  queueOf({ client }: Actor): BlockingQueue<Item> {
    return new BlockingQueue(client, this.stage.path, { capacity: this.#capacity });
  }

  call(actor: Actor, what: string, body: (queue: BlockingQueue<Item>) => Promise<unknown>): Promise<Outcome> {
    return actor.call(this.stage.path, { op: 'other', what }, () => body(this.queueOf(actor)));
  }

  async fill(): Promise<void> {
    const batch = this.#batches++;
    const items = Array.from({ length: this.dice.pick([1, 3, 3, 36]) }, (_, i): Item => [batch, i]);
    await this.call(await this.stage.anyone(), 'addAll', async (queue) => {
      try {
        await (items.length === 1 ? queue.add(items[0]!) : queue.addAll(items));
        this.added.push(...items);
      } catch (error) {
        if (!(error instanceof IllegalStateError)) throw error;
        this.added.push(...items.slice(0, Number(/(\d+) of/.exec(error.message)?.[1] ?? 0)));
      }
    });
  }

  async look(actor: Actor, queue: BlockingQueue<Item>): Promise<Item[]> {
    const items = await queue.toArray();
    const last = new Map<number, number>();
    for (const [batch, index] of items) {
      actor.insist(index > (last.get(batch) ?? -1), 'order', `toArray gave ${items.join(' ')}`);
      last.set(batch, index);
    }
    return items;
  }
}

/** Each item reaches one sink, or is named by an error that says that it is in doubt. */
export async function drains(stage: Stage, dice: Dice): Promise<void> {
  const story = new Story(stage, dice);
  const sink: Item[] = [];
  const inDoubt: Item[] = [];
  const take = async (queue: BlockingQueue<Item>) => {
    const drainsAll = dice.chance(0.8);
    try {
      if (drainsAll) return await queue.drainTo(sink, dice.pick([2, Infinity]));
      return sink.push(await queue.remove());
    } catch (error) {
      if (error instanceof NoSuchElementError) return REFUSED;
      if (error instanceof OutcomeUnknownError && error.item)
        inDoubt.push(...((drainsAll ? error.item : [error.item]) as Item[]));
      throw error;
    }
  };
  await story.fill();
  await stage.several(2, 5, async () => {
    await stage.pause();
    const actor = await stage.anyone();
    await dice.pick<() => Promise<unknown>>([
      () => story.fill(),
      () => story.call(actor, 'drainTo', take),
      () => story.call(actor, 'drainTo', take),
      () => story.call(actor, 'toArray', async (queue) => (await story.look(actor, queue)).length),
    ])();
  });
  stage.world.atTheEnd(async (auditor) => {
    await story.call(auditor, 'drainTo', (queue) => queue.drainTo(sink));
    const taken = new Set(sink.map(String));
    auditor.insist(taken.size === sink.length, 'queue', `an item was drained twice: ${sink.join(' ')}`);
    const known = new Set([...taken, ...inDoubt.map(String)]);
    for (const item of story.added)
      auditor.insist(known.has(String(item)), 'queue', `${item.join()} vanished`);
    await auditor.call(stage.path, { op: 'destroy' }, () => story.queueOf(auditor).destroy());
  });
}

/** All that was added before a `clear` goes, and all that is added after it stays. */
export async function clears(stage: Stage, dice: Dice): Promise<void> {
  const story = new Story(stage, dice);
  await stage.several(1, 2, () => story.fill());
  const before = story.added.splice(0);
  const clear = () => stage.persist((actor) => story.call(actor, 'clear', (queue) => queue.clear()));
  await Promise.all([story.fill(), stage.several(1, 2, clear)]);
  story.added.length = 0;
  await story.fill();
  await stage.persist((actor) =>
    story.call(actor, 'toArray', async (queue) => {
      const left = new Set((await story.look(actor, queue)).map(String));
      for (const item of before)
        actor.insist(!left.has(String(item)), 'queue', `${item.join()} outlived a clear`);
      for (const item of story.added)
        actor.insist(left.has(String(item)), 'queue', `${item.join()} vanished`);
      const [last] = story.added.slice(-1);
      if (last) actor.insist(await queue.contains(last), 'queue', `${last.join()} is not found`);
    }),
  );
  stage.world.atTheEnd(async (auditor) => {
    await auditor.call(stage.path, { op: 'destroy' }, () => story.queueOf(auditor).destroy());
  });
}
