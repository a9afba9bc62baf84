import type { Mutant } from '../mutant.js';

export const QUEUE_COLLECTION: readonly Mutant[] = [
  {
    name: 'a later put passes the rest of an addAll',
    file: 'primitives/queue/nodes.ts',
    from: 'from + length < values.length',
    to: 'false',
    test: 'recipes/queue-collection',
    named: 'in memory.*order of the calls',
  },
  {
    name: 'an addAll overlooks returned items',
    file: 'primitives/queue/nodes.ts',
    from: 'state.tail + values.length - from;',
    to: 'state.tail + 1;',
    test: 'recipes/queue-collection',
    named: 'in memory.*those that fit',
  },
  {
    name: 'a long addAll gives up at the first cut',
    file: 'primitives/queue/blocking-queue.ts',
    from: 'place.wait.renew();',
    to: '',
    test: 'faults/queue-batches',
    named: 'has lasted',
  },
  {
    name: 'a clear goes on into later items',
    file: 'primitives/queue/contents.ts',
    from: 'end ??= seen.tail',
    to: 'end = seen.tail',
    test: 'recipes/queue-collection',
    named: 'in memory clear wakes',
  },
  {
    name: 'a drain counts items that went back to the queue',
    file: 'primitives/queue/draining.ts',
    from: 'if (!(await consume(items, wait, values))) return;',
    to: 'await consume(items, wait, values);',
    test: 'faults/queue-batches',
    named: 'in memory.*never arrives',
  },
  {
    name: 'a large batch that others took again is left in doubt',
    file: 'primitives/queue/claimed.ts',
    from: 'state.reclaims > this.#reclaims ? state.reclaimed : []',
    to: '[] as number[]',
    test: 'faults/queue-batches',
    named: 'in memory.*never arrives',
  },
];
