/** Increments a counter 1,000 times, ten at a time, and prints each number that it gets. */
import { AtomicLong, connect } from 'zookeeper-concurrent';

await using zk = await connect(process.argv[2]!, { sessionTimeout: 60_000, connectTimeout: 60_000 });
const counter = new AtomicLong(zk, process.argv[3]!);
for (let round = 0; round < 100; round++) {
  const numbers = await Promise.all(Array.from({ length: 10 }, () => counter.incrementAndGet()));
  console.log(numbers.join('\n'));
}
