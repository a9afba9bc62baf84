/** The ops of a queue. Java's null is `undefined`. */
import { TimeUnit, type BlockingQueue } from 'zookeeper-concurrent';
import type { Subject } from './subjects.js';

const MS = TimeUnit.MILLISECONDS;
const WITHOUT_ARGUMENTS = 'remove peek element size isEmpty remainingCapacity toArray clear'.split(' ');

export function queue(it: BlockingQueue<unknown>): Subject {
  return {
    ops: {
      ...Object.fromEntries(WITHOUT_ARGUMENTS.map((method) => [method, () => it[method]()])),
      put: ([item], options) => it.put(item ?? undefined, options),
      offer: ([item, ms], options) =>
        ms === undefined ? it.offer(item ?? undefined) : it.offer(item ?? undefined, ms, MS, options),
      add: ([item]) => it.add(item ?? undefined),
      addAll: (items) => it.addAll(items.map((item) => item ?? undefined)),
      take: (_, options) => it.take(options),
      poll: ([ms], options) => (ms === undefined ? it.poll() : it.poll(ms, MS, options)),
      contains: ([item]) => it.contains(item ?? undefined),
      async drainTo([most]) {
        const sink = [];
        return [await it.drainTo(sink, most), sink];
      },
    },
  };
}
