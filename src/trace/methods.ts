/** Which methods a trace follows, and what it may tell of each. It shows only what is listed here as no user's value. */
import { fieldOf, quote } from '../core/describe.js';
import { ZooKeeperError } from '../core/errors.js';
import { TimeUnit } from '../core/time-unit.js';

const words = (text: string): string[] => text.trim().split(/\s+/);

/** Their arguments are counts, times and options. So are their results, unless a function of the user's gives them. */
const PLAIN = new Set(
  words(`
    acquire acquireUninterruptibly arrive arriveAndAwaitAdvance arriveAndDeregister availablePermits await awaitAdvance
    awaitAdvanceInterruptibly awaitNanos awaitSize awaitUninterruptibly awaitUntil bulkRegister cancel close countDown
    delete destroy drainPermits exists forceTermination getArrivedParties getCount getDelay getNumberWaiting getPhase
    getQueueLength getRate getReadLockCount getRegisteredParties getUnarrivedParties getWaitQueueLength hasQueuedThread
    hasQueuedThreads hasWaiters isBroken isCancelled isCompletedExceptionally isDone isEmpty isLocked isTerminated
    isWriteLocked leave lock lockInterruptibly ready reducePermits register release remainingCapacity reset setPermits
    setRate signal signalAll size tryAcquire tryHold tryLock unlock withdraw`),
);

/** They are given counts, times and options, and may give a value. */
const GIVE_VALUES = new Set(words('lead poll run take withItem withLock withLocks withPermits work'));

/** They may be given values, and give a count or a yes or no. */
const TAKE_VALUES = new Set(
  words(`
    add addAll compareAndSet complete completeExceptionally contains containsKey discard drainTo offer retry unschedule`),
);

const OTHERS = words(`
  accumulateAndGet addAndGet clear compareAndExchange compute computeIfAbsent computeIfPresent create decrementAndGet
  element entries get getAndAccumulate getAndAdd getAndDecrement getAndIncrement getAndSet getAndUpdate getChildren
  getData getFailed getFuture getLeader getMembers getNow getOrDefault getOwner getQueuedReaderThreads getQueuedThreads
  getQueuedWriterThreads getWaitingThreads incrementAndGet join keySet merge peek publish put putIfAbsent remove replace
  scheduleAtFixedRate scheduleCron scheduleWithFixedDelay set setData submit toArray transaction updateAndGet`);

/** Every public method that gives a promise. The others make no request. */
export const METHODS: readonly string[] = [...PLAIN, ...GIVE_VALUES, ...TAKE_VALUES, ...OTHERS];

/** The kind of handle that a method gives, whose own methods are followed too. */
export const HANDLES: ReadonlyMap<string, string> = new Map([
  ...words('acquire acquireUninterruptibly lock lockInterruptibly tryHold').map(
    (name) => [name, 'Hold'] as const,
  ),
  ...words('scheduleAtFixedRate scheduleCron scheduleWithFixedDelay').map(
    (name) => [name, 'Schedule'] as const,
  ),
  ['join', 'Membership'],
]);
export const HANDLE_METHODS: readonly string[] = words('getDelay leave release run withdraw');

const NUMERIC_OPTIONS = words('timeout maxHold drain concurrency version');
const HIDDEN = '…';

export function argumentsOf(method: string, args: readonly unknown[]): string {
  const isPlain = PLAIN.has(method) || GIVE_VALUES.has(method);
  const show = (value: unknown, index: number): string => {
    if (typeof value === 'function') return 'fn';
    if (value instanceof TimeUnit) return value.toString();
    if (typeof value === 'number' && (isPlain || args[index + 1] instanceof TimeUnit)) return String(value);
    return isPlain && typeof value === 'object' ? optionsOf(value) : HIDDEN;
  };
  return args
    .slice(0, args.findLastIndex((each) => each !== undefined) + 1)
    .map(show)
    .join(', ');
}

function optionsOf(options: unknown): string {
  const label = fieldOf(options, 'label');
  const shown = NUMERIC_OPTIONS.flatMap((name) => {
    const value = fieldOf(options, name);
    return typeof value === 'number' ? `${name}: ${value}` : [];
  });
  if (typeof label === 'string') shown.push(`label: ${quote(label)}`);
  return shown.length > 0 ? `{ ${shown.join(', ')} }` : HIDDEN;
}

export function resultOf(method: string, value: unknown): boolean | number | null | undefined {
  if (!PLAIN.has(method) && !TAKE_VALUES.has(method)) return undefined;
  return typeof value === 'boolean' || typeof value === 'number' || value === null ? value : undefined;
}

/** The class of an error, and the server's reason. A message may quote a value, and so may anything of a user's error. */
export function failureOf(error: unknown): string {
  if (error instanceof ZooKeeperError) return `ZooKeeperError ${error.code}`;
  const name = fieldOf(fieldOf(error, 'constructor'), 'name');
  return typeof name === 'string' && name !== '' ? name : 'Error';
}
