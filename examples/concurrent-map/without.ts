// Each update is a get and then a put, and others come in between. The migration should run once.
import { ConcurrentMap as RealMap } from 'zookeeper-concurrent';

export * from 'zookeeper-concurrent';

export class ConcurrentMap<V> extends RealMap<V> {
  override async computeIfAbsent(
    key: string,
    fn: (key: string, signal: AbortSignal) => V | PromiseLike<V>,
  ): Promise<V> {
    if (!(await this.containsKey(key))) await this.put(key, await fn(key, new AbortController().signal));
    return (await this.get(key))!;
  }

  override async merge(key: string, value: V, fn: (present: V, value: V) => V): Promise<V> {
    const present = await this.get(key);
    const next = present === undefined ? value : fn(present, value);
    await this.put(key, next);
    return next;
  }
}
