/** The ops of a map. Java's null is `undefined`, and a function is given by its name, as in MapSubject.java. */
import type { ConcurrentMap } from 'zookeeper-concurrent';
import type { Subject } from './subjects.js';

const PLAIN = ['get', 'getOrDefault', 'containsKey', 'put', 'putIfAbsent', 'remove', 'replace'];
const WHOLE = ['size', 'isEmpty', 'clear'];
const WITH_FUNCTION = ['compute', 'computeIfPresent', 'merge', 'computeIfAbsent'];

export function map(it: ConcurrentMap<number>, onAction: () => void, Failure: new () => Error): Subject {
  const functions: Record<string, (...args: any[]) => unknown> = {
    addLength: (key, present = 0) => key.length + present,
    same: (_, present) => present,
    subtract: (present, given) => present - given,
    length: (key) => key.length,
    recursive: (key) => it.computeIfAbsent(key, () => 0),
    null: () => undefined,
    throw() {
      throw new Failure();
    },
  };
  const call = (method: string, recorded: readonly any[]) => {
    const args = recorded.map((arg) => arg ?? undefined);
    if (!WITH_FUNCTION.includes(method)) return it[method](...args);
    const fn = functions[args.pop()];
    const reported = (key: string) => (onAction(), fn(key));
    return it[method](...args, fn !== undefined && method === 'computeIfAbsent' ? reported : fn);
  };
  const methods = [...PLAIN, ...WHOLE, ...WITH_FUNCTION];
  return { ops: Object.fromEntries(methods.map((method) => [method, (args) => call(method, args)])) };
}
