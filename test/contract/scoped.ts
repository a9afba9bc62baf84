/** Every way to run a function under a hold, behind one name. */
import { Mutex, ReadWriteLock, ReentrantLock, Semaphore, withLocks } from 'zookeeper-concurrent';

const lock = (make) => (zk, path) => {
  const made = make(zk, path);
  return { primitive: made, run: (fn, options?) => made.withLock(fn, options) };
};

const mutex = lock((zk, path) => new Mutex(zk, path));
const reentrant = lock((zk, path) => new ReentrantLock(zk, path));
const reader = lock((zk, path) => new ReadWriteLock(zk, path).readLock());
const writer = lock((zk, path) => new ReadWriteLock(zk, path).writeLock());

function permit(zk, path) {
  const semaphore = new Semaphore(zk, path, 1);
  return { primitive: semaphore, run: (fn, options?) => semaphore.withPermits(1, fn, options) };
}

function several(zk, path) {
  const locks = [new Mutex(zk, path), new ReentrantLock(zk, `${path}-too`)];
  return { primitive: locks[0], run: (fn, options?) => withLocks(locks, ([hold]) => fn(hold), options) };
}

/** `rival` makes something that `make` excludes. */
const SCOPED = [
  { make: mutex, rival: mutex },
  { make: reentrant, rival: reentrant },
  { make: reader, rival: writer },
  { make: writer, rival: reader },
  { make: permit, rival: permit },
  { make: several, rival: mutex },
];

/** Runs a check for all of them at once, each on a path of its own, since many checks take a second. */
export function forEveryKind(world, check): Promise<unknown> {
  return Promise.all(SCOPED.map((kind) => check({ ...kind, path: world.path() })));
}

export const aborted = (signal): Promise<unknown> =>
  new Promise((resolve) => (signal.aborted ? resolve(signal) : signal.addEventListener('abort', resolve)));

export const hang = () => new Promise<never>(() => undefined);
