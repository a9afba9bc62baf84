/** What each diagram shows, by the name of its page. Each step is one call, and follows when the last has had its effect. */
import {
  CountDownLatch,
  CyclicBarrier,
  ReentrantLock,
  ReentrantReadWriteLock,
  Semaphore,
  type Client,
} from 'zookeeper-concurrent';

export type Scene = (a: Client, b: Client, c: Client) => (() => Promise<unknown>)[];

export const SCENES: Record<string, Scene> = {
  'reentrant-lock': (...clients) => {
    const [a, b, c] = each(clients, (zk) => new ReentrantLock(zk, '/job'));
    return [() => a.lock(), () => b.lock(), () => c.lock(), () => a.unlock(), () => b.unlock()];
  },
  'read-write-lock': (...clients) => {
    const [a, b, c] = each(clients, (zk) => new ReentrantReadWriteLock(zk, '/books'));
    return [
      () => a.readLock().lock(),
      () => b.readLock().lock(),
      () => c.writeLock().lock(),
      () => a.readLock().unlock(),
      () => b.readLock().unlock(),
    ];
  },
  semaphore: (...clients) => {
    const [a, b, c] = each(clients, (zk) => new Semaphore(zk, '/pool', 3));
    return [() => a.acquire(2), () => b.acquire(1), () => c.acquire(2), () => a.release(2)];
  },
  'count-down-latch': (...clients) => {
    const [a, b, c] = each(clients, (zk) => new CountDownLatch(zk, '/ready', 2));
    return [() => a.await(), () => b.countDown(), () => c.countDown()];
  },
  'cyclic-barrier': (...clients) => {
    const [a, b] = each(clients, (zk) => new CyclicBarrier(zk, '/round', 2));
    return [() => a.await(), () => b.await()];
  },
};

function each<T>([a, b, c]: Parameters<Scene>, make: (zk: Client) => T): [T, T, T] {
  return [make(a), make(b), make(c)];
}
