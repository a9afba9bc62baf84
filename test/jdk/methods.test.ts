/** docs/java.md against the JDK's classes, by reflection, and against ours. */
import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import * as ours from 'zookeeper-concurrent';
import { MemoryEnsemble } from 'zookeeper-concurrent/testing';

const zk = await new MemoryEnsemble().connect();
const writeLock = new ours.ReentrantReadWriteLock(zk, '/lock').writeLock();

/** Each heading of the page, with something that has our methods, and the classes in java.util.concurrent. */
const SECTIONS: [heading: string, object: object, ...classes: string[]][] = [
  ['ReentrantLock', ours.ReentrantLock.prototype, 'locks.ReentrantLock'],
  ['ReentrantReadWriteLock', ours.ReentrantReadWriteLock.prototype, 'locks.ReentrantReadWriteLock'],
  [
    'ReadLock and WriteLock',
    writeLock,
    'locks.ReentrantReadWriteLock$ReadLock',
    'locks.ReentrantReadWriteLock$WriteLock',
  ],
  ['Condition', writeLock.newCondition(), 'locks.Condition'],
  ['Semaphore', ours.Semaphore.prototype, 'Semaphore'],
  ['CountDownLatch', ours.CountDownLatch.prototype, 'CountDownLatch'],
  ['CyclicBarrier', ours.CyclicBarrier.prototype, 'CyclicBarrier'],
  ['Phaser', ours.Phaser.prototype, 'Phaser'],
  ['BlockingQueue', ours.BlockingQueue.prototype, 'ArrayBlockingQueue', 'LinkedBlockingQueue'],
  ['AtomicLong', ours.AtomicLong.prototype, 'atomic.AtomicLong'],
  ['AtomicReference', ours.AtomicReference.prototype, 'atomic.AtomicReference'],
  ['ConcurrentMap', ours.ConcurrentMap.prototype, 'ConcurrentMap'],
  ['CompletableFuture', ours.CompletableFuture.prototype, 'CompletableFuture'],
  ['ExecutorService', ours.ExecutorService.prototype, 'ExecutorService'],
  ['Future', await new ours.ExecutorService(zk, '/jobs').submit(1), 'Future'],
  ['ScheduledExecutorService', ours.ScheduledExecutorService.prototype, 'ScheduledExecutorService'],
  ['TimeUnit', ours.TimeUnit.SECONDS, 'TimeUnit'],
];

/** `name(a, b)` in a row stands for the overloads with that many parameters, and a bare `name` for all. */
interface Entry {
  readonly name: string;
  readonly arity: number | undefined;
  readonly status: string;
  readonly notes: string;
}

const page = readFileSync(new URL('../../docs/java.md', import.meta.url), 'utf8');

function entriesUnder(heading: string): Entry[] {
  const section = page.split(/^#+ /m).find((each) => each.startsWith(`${heading}\n`)) ?? '';
  return section.split('\n').flatMap((line) => {
    const [, methods = '', status = '', notes = ''] = line.split('|').map((cell) => cell.trim());
    return [...methods.matchAll(/`([a-z]\w*)(?:\((.*?)\))?`/g)].map(([, name, parameters]) => ({
      name: name!,
      arity: parameters?.split(',').filter(Boolean).length,
      status,
      notes,
    }));
  });
}

const qualified = (name: string) => `java.util.concurrent.${name}`;
let methods: string[][];

beforeAll(async () => {
  const source = fileURLToPath(new URL('Methods.java', import.meta.url));
  const classes = SECTIONS.flatMap(([, , ...names]) => names.map(qualified));
  const { stdout } = await promisify(execFile)('java', [source, ...classes]);
  methods = stdout.split(/\r?\n/).map((line) => line.split(' '));
});
afterAll(() => zk.close());

describe.each(SECTIONS)('%s', (heading, object, ...classes) => {
  const entries = entriesUnder(heading);

  test("each of the JDK's methods has a row", () => {
    const own = methods.filter(([type]) => classes.map(qualified).includes(type!));
    const hasRow = ([, name, arity]: string[]) =>
      entries.some((entry) => entry.name === name && (entry.arity ?? Number(arity)) === Number(arity));
    expect(own).not.toEqual([]);
    expect(own.filter((method) => !hasRow(method)).map((method) => method.join(' '))).toEqual([]);
  });

  test('a row says Same, or else Different or Absent and why', () => {
    const isExplained = ({ status, notes }: Entry) => /^(Different|Absent)/.test(status) && notes !== '';
    expect(entries.filter((entry) => entry.status !== 'Same' && !isExplained(entry))).toEqual([]);
  });

  test('we have just the methods that are not Absent', () => {
    const has = (name: string) =>
      name in object && Reflect.get(object, name) !== Reflect.get(Object.prototype, name);
    const names = [...new Set(entries.map(({ name }) => name))];
    const isPromised = (name: string) =>
      entries.some((each) => each.name === name && each.status !== 'Absent');
    expect(names.filter(has)).toEqual(names.filter(isPromised));
  });
});
