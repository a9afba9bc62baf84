/** What the processes of one run did and saw. Entries are JSON, and the checks use their order. */

/** `failed` promises that the call had no effect, and `unknown` promises nothing. */
export type Outcome = 'ok' | 'failed' | 'unknown';

/** What a call does, in the terms of the check that judges it. */
export type Intent =
  /** A try makes one attempt, and fails with no error if it would have to wait. `about` is a job's result, or a tick. */
  | { op: 'acquire'; wanted?: Claim; isFair?: boolean; isTry?: boolean; about?: string }
  | { op: 'resize'; size: number }
  | { op: 'reduce'; by: number }
  /** Its output is what `drainPermits` gave. */
  | { op: 'drainPermits' }
  | { op: 'readSize' }
  /** Changes a counter that starts at 0, once for each `key`. Its output, if any, is the new value. */
  | { op: 'add'; amount: number; key?: string }
  | { op: 'read' }
  /** Waits for a counter to be at least this. */
  | { op: 'reach'; value: number }
  | { op: 'arrive'; parties: number; hasAction: boolean }
  | { op: 'countTrips'; parties: number }
  | { op: 'put'; item: string }
  /** Its output is the item, which an unknown outcome carries too. `works` is for `withItem`. */
  | { op: 'take'; isTry?: boolean; works?: boolean }
  /** Takes all that is left in a queue. */
  | { op: 'drain' }
  | { op: 'publish'; message: string }
  /** Starts once the subscription is ready. Its output is the messages that it got. */
  | { op: 'listen' }
  | { op: 'awaitSignal'; timeoutMs: number }
  | { op: 'signalAll' }
  | { op: 'destroy' }
  | { op: 'other'; what: string };

export interface Claim {
  mode: 'exclusive' | 'shared' | 'permits';
  permits?: number;
  token?: string;
}

export type Event =
  | ({ kind: 'call'; call: string; path: string } & Intent)
  | { kind: 'return'; call: string; outcome: Outcome; output?: unknown; error?: string }
  /** The call's node has been seen in its line. */
  | { kind: 'queued'; call: string }
  /** `granted` and `valid` are stamped just before an `isValid()` that gave true. */
  | ({ kind: 'granted'; call: string; hold: string; node?: string } & Claim)
  | { kind: 'valid'; hold: string }
  /** The holder is about to release all but this many permits. */
  | { kind: 'kept'; hold: string; permits: number }
  /** Its signal has aborted, or its holder is about to let go. */
  | { kind: 'ended'; hold: string; lost: boolean }
  /** Someone outside has deleted a node of a line. `held` says that it was not waiting, and `of` is its call. */
  | { kind: 'deleted'; node: string; held: boolean; of?: string }
  /** A take has claimed an item and read it. It has yet to remove it. */
  | { kind: 'received'; call: string; item: string }
  /** The server has removed an item for good, by a request that left the client at that time. */
  | { kind: 'removed'; item: string; sentAtMs: number }
  /** A barrier's action ran in this call. */
  | { kind: 'action'; call: string }
  /** The client's state has changed. `session` is written as the servers write it. */
  | { kind: 'link'; state: string; session: string }
  | { kind: 'fault'; what: string }
  /** Its event loop stands still from now until then. */
  | { kind: 'paused'; untilMs: number }
  | { kind: 'killed' }
  /** There are no faults after this. */
  | { kind: 'healed' }
  /** Something that needs no history to be judged wrong. */
  | { kind: 'defect'; check: string; message: string };

/** `atMs` is on a monotonic clock that all processes share. */
export type Entry = Event & { atMs: number; who: string };

/** A call with its return. `start` and `end` are places in the history. */
export type Operation<Op extends Intent['op'] = Intent['op']> = Extract<Intent, { op: Op }> & {
  call: string;
  who: string;
  path: string;
  start: number;
  startMs: number;
  /** `Infinity` if it never returned. */
  end: number;
  endMs: number;
  outcome: Outcome;
  output?: unknown;
  error?: string;
};

/** An entry with its place in the history. */
export type Placed<Kind extends Event['kind']> = Extract<Entry, { kind: Kind }> & { place: number };

export interface Violation {
  check: string;
  message: string;
}

export function operationsOf(history: readonly Entry[]): Operation[] {
  const operations = new Map<string, Operation>();
  for (const [place, entry] of history.entries()) {
    if (entry.kind === 'call') {
      const unfinished = { end: Infinity, endMs: Infinity, outcome: 'unknown' } as const;
      operations.set(entry.call, { ...entry, start: place, startMs: entry.atMs, ...unfinished });
    } else if (entry.kind === 'return') {
      const { outcome, output, error, atMs: endMs } = entry;
      Object.assign(operations.get(entry.call)!, { end: place, endMs, outcome, output, error });
    }
  }
  return [...operations.values()];
}

export function entriesOf<Kind extends Event['kind']>(history: readonly Entry[], kind: Kind): Placed<Kind>[] {
  const found: Placed<Kind>[] = [];
  history.forEach((entry, place) => entry.kind === kind && found.push({ place, ...entry } as Placed<Kind>));
  return found;
}

/** Whether a client was connected all the way from one place to another. */
export type Steadiness = (span: { who: string; start: number; end: number }) => boolean;

export function steadinessOf(history: readonly Entry[]): Steadiness {
  const changes = groupBy(entriesOf(history, 'link'), ({ who }) => who);
  return ({ who, start, end }) => {
    const last = changes.get(who)?.findLast(({ place }) => place < end);
    return !last || (last.state === 'connected' && last.place < start);
  };
}

export function only<Op extends Intent['op']>(operations: readonly Operation[], op: Op): Operation<Op>[] {
  return operations.filter((operation) => operation.op === op) as Operation<Op>[];
}

export const succeeded = ({ outcome }: { outcome: Outcome }): boolean => outcome === 'ok';
export const mayHaveHappened = ({ outcome }: { outcome: Outcome }): boolean => outcome !== 'failed';

/** Whether a try said no, as against failing. */
export const wasRefused = ({ outcome, error }: Operation): boolean => outcome === 'failed' && !error;

export function fits(wanted: Claim, held: readonly Claim[], size: number): boolean {
  if (wanted.mode !== 'permits')
    return held.every(({ mode }) => mode === 'shared' && wanted.mode === 'shared');
  return held.reduce((sum, { permits }) => sum + permits!, wanted.permits!) <= size;
}

export function groupBy<T>(items: Iterable<T>, keyOf: (item: T) => string): Map<string, T[]> {
  const groups = new Map<string, T[]>();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key)!.push(item);
  }
  return groups;
}

/** Gives a function that sums the amounts at places before a given one. */
export function runningTotal(
  amounts: (readonly [place: number, amount: number])[],
): (before: number) => number {
  const sorted = amounts.filter(([place]) => place < Infinity).sort(([a], [b]) => a - b);
  const totals = [0];
  for (const [, amount] of sorted) totals.push(totals.at(-1)! + amount);
  return (before) => {
    let [low, high] = [0, sorted.length];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if (sorted[middle]![0] < before) low = middle + 1;
      else high = middle;
    }
    return totals[low]!;
  };
}

export function formatEntry({ atMs, who, kind, ...details }: Entry): string {
  return `${atMs.toFixed(1).padStart(10)} ${who.padEnd(8)} ${kind.padEnd(8)} ${JSON.stringify(details)}`;
}
