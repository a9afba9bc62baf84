import { connect, ReentrantLock, TimeoutError, type Client } from 'zookeeper-concurrent';
import { MemoryEnsemble, startZooKeeper } from 'zookeeper-concurrent/testing';

export async function onServer(): Promise<Client> {
  return connect((await startZooKeeper()).connectString);
}

async function main(): Promise<void> {
  await using zk: Client = await new MemoryEnsemble().connect();
  const lock = new ReentrantLock(zk, '/lock');
  // @ts-expect-error: the types have been found, and are not `any`.
  const wrong: string = await lock.withLock(() => 1);
  const count: number = await lock.withLock(() => lock.withLock(() => lock.getHoldCount()));
  console.log(JSON.stringify([wrong, count, new TimeoutError('late').name]));
}

void main();
