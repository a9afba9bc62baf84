/** A process of two Tasks that each put, or each take, `count` items. It prints what each of them moved. */
import { connect, Task } from 'zookeeper-concurrent';
import { BoundedBuffer } from './bounded-buffer.js';

const { connectString, path, capacity, fair, role, firsts, count } = JSON.parse(process.argv[2]!);

await using zk = await connect(connectString, { sessionTimeout: 60_000 });
const buffer = new BoundedBuffer(zk, path, capacity, fair);

async function work(first: number): Promise<number[]> {
  const moved: number[] = [];
  for (let item = first; item < first + count; item++) {
    if (role === 'producer') await buffer.put(item);
    moved.push(role === 'producer' ? item : await buffer.take());
  }
  return moved;
}

const moved = await Promise.all(firsts.map((first: number) => Task.run(() => work(first))));
console.log(JSON.stringify({ moved, waits: buffer.waits }));
