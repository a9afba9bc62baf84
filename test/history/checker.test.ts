/** Each case is a history that the checker accepts, and a small change to it that the checker must reject. */
import { describe, expect, test } from 'vitest';
import { check } from './checker.js';
import type { Claim, Event, Intent, Outcome } from './history.js';

type Events = readonly (Event | Events)[];

/** A call's id begins with its client's name, which is one letter. */
function failedChecks(events: Events, punctual = true): string[] {
  const history = ((events as unknown[]).flat(Infinity) as Event[]).map((event, atMs) => ({
    ...event,
    atMs,
    who: 'call' in event ? event.call[0]! : 'a',
  }));
  return [
    ...new Set(
      check(history, { punctual, promptness: { withinMs: 10, settleMs: 100 } }).map(
        (violation) => violation.check,
      ),
    ),
  ];
}

const begin = (call: string, intent: Intent): Event => ({ kind: 'call', call, path: '/p', ...intent });
const end = (call: string, output?: unknown, outcome: Outcome = 'ok'): Event => ({
  kind: 'return',
  call,
  outcome,
  output,
});
const done = (call: string, intent: Intent, output?: unknown, outcome?: Outcome) => [
  begin(call, intent),
  end(call, output, outcome),
];

const grant = (hold: string, claim: Claim, call = hold): Event => ({ kind: 'granted', call, hold, ...claim });
const ask = (call: string) => begin(call, { op: 'acquire' });
const take = (call: string, claim: Claim) => [ask(call), grant(call, claim)];
const valid = (hold: string): Event => ({ kind: 'valid', hold });
const letGo = (hold: string): Events => [{ kind: 'ended', hold, lost: false }, end(hold)];
const release = (hold: string) => [valid(hold), letGo(hold)];
const writer = (token: number): Claim => ({ mode: 'exclusive', token: String(token) });
const reader: Claim = { mode: 'shared' };
const permits = (count: number): Claim => ({ mode: 'permits', permits: count });
const both = (first: Claim, second: Claim) => [
  take('a', first),
  take('b', second),
  release('a'),
  release('b'),
];
const inTurn = (first: Claim, second: Claim) => [
  take('a', first),
  release('a'),
  take('b', second),
  release('b'),
];
const resize = (size: number, outcome?: Outcome) =>
  done(`r${size}`, { op: 'resize', size }, undefined, outcome);

const add = (call: string, outcome?: Outcome, key?: string) =>
  done(call, { op: 'add', amount: 1, key }, undefined, outcome);
const read = (value: number) => done('r', { op: 'read' }, value);
const INCREMENT: Intent = { op: 'add', amount: 1 };
const increments = (a: number, b: number) => [
  begin('a', INCREMENT),
  begin('b', INCREMENT),
  end('a', a),
  end('b', b),
];

const arrive = (call: string, hasAction = false) => begin(call, { op: 'arrive', parties: 2, hasAction });
const trips = (count: number) => done('t', { op: 'countTrips', parties: 2 }, count);
const generation = (index?: number, outcome?: Outcome) => [
  arrive('a'),
  arrive('b'),
  end('b', 0),
  end('a', index, outcome),
  trips(1),
];
const withActionIn = (...calls: string[]): Events => [
  [arrive('a', true), arrive('b', true)],
  calls.map((call): Event => ({ kind: 'action', call })),
  [end('b', 0), end('a', 1)],
];

const put = (item: string, outcome?: Outcome) => done(`p${item}`, { op: 'put', item }, undefined, outcome);
const took = (item?: string, outcome?: Outcome) => done('t', { op: 'take' }, item, outcome);
const drain = (...items: string[]) => done('d', { op: 'drain' }, items);

const publish = (message: string) => done(`p${message}`, { op: 'publish', message });
const broadcast = (a: string, b: string) => [
  [begin('a', { op: 'listen' }), begin('b', { op: 'listen' })],
  [publish('x'), publish('y'), publish('z')],
  [end('a', a.split('')), end('b', b.split(''))],
];

const waitThroughSignal = (timeoutMs: number) => [
  begin('a', { op: 'awaitSignal', timeoutMs }),
  done('b', { op: 'signalAll' }),
  end('a', 'timedOut'),
];

const waitBeside = (wanted: Claim, held: Claim, ...meanwhile: Event[]) => [
  [resize(3), take('a', held), begin('b', { op: 'acquire', wanted }), meanwhile],
  Array.from({ length: 20 }, () => valid('a')),
  [release('a'), grant('b', wanted), release('b')],
];

const CASES: [check: string, fault: string, good: Events, bad: Events][] = [
  ['exclusion', 'two writers', inTurn(writer(1), writer(2)), both(writer(1), writer(2))],
  ['exclusion', 'a writer beside a reader', both(reader, reader), both(reader, writer(1))],
  [
    'exclusion',
    "a reader beside another's write hold",
    [take('a', writer(1)), grant('down', reader, 'a'), release('a')],
    both(writer(1), reader),
  ],
  [
    'signal',
    'a signal that aborts after the next grant',
    [take('a', writer(1)), letGo('a'), take('b', writer(2)), release('b')],
    [take('a', writer(1)), take('b', writer(2)), letGo('a'), release('b')],
  ],
  ['tokens', 'a token that does not rise', inTurn(writer(9), writer(10)), inTurn(writer(9), writer(9))],
  [
    'permits',
    'too many permits',
    [resize(3), both(permits(2), permits(1))],
    [resize(3), both(permits(2), permits(2))],
  ],
  [
    'permits',
    'permits that had not been released yet',
    [
      resize(2),
      take('a', permits(2)),
      { kind: 'kept', hold: 'a', permits: 1 },
      take('b', permits(1)),
      release('a'),
      release('b'),
    ],
    [
      resize(2),
      take('a', permits(2)),
      take('b', permits(1)),
      { kind: 'kept', hold: 'a', permits: 1 },
      release('a'),
      release('b'),
    ],
  ],
  [
    'permits',
    'a grant under a size that had been lowered',
    [resize(2), resize(1, 'unknown'), both(permits(1), permits(1))],
    [resize(2), resize(1), both(permits(1), permits(1))],
  ],
  [
    'wake-ups',
    'a waiter whose permits are free',
    waitBeside(permits(2), permits(2)),
    waitBeside(permits(1), permits(2)),
  ],
  [
    'wake-ups',
    'a reader kept waiting by a reader',
    waitBeside(reader, reader, { kind: 'fault', what: 'cut' }),
    waitBeside(reader, reader),
  ],
  ['conditions', 'a missed signal', waitThroughSignal(1), waitThroughSignal(100)],
  ['counts', 'a count that was made twice', [add('a', 'unknown'), read(1)], [add('a', 'unknown'), read(2)]],
  ['counts', 'a count that was lost', [add('a', 'unknown'), read(0)], [add('a'), read(0)]],
  ['counts', 'a failed call that counted', [add('a', 'failed'), read(0)], [add('a', 'failed'), read(1)]],
  [
    'counts',
    'an id that counted twice',
    [add('a', 'ok', 'k'), add('b', 'ok', 'k'), read(1)],
    [add('a', 'ok', 'k'), add('b', 'ok', 'k'), read(2)],
  ],
  ['counts', 'two increments with one result', increments(2, 1), increments(1, 1)],
  [
    'counts',
    'a latch that opens early',
    [add('a'), done('b', { op: 'reach', value: 1 })],
    [done('b', { op: 'reach', value: 1 }), add('a')],
  ],
  [
    'counts',
    'a permit that was never released',
    [add('a'), done('b', { op: 'add', amount: -1 })],
    [add('a'), done('b', { op: 'add', amount: -2 })],
  ],
  [
    'barrier',
    'parties that see different outcomes',
    generation(undefined, 'unknown'),
    generation(undefined, 'failed'),
  ],
  ['barrier', 'an index given twice', generation(1), generation(0)],
  [
    'barrier',
    'a party that passes early',
    generation(1),
    [arrive('a'), end('a', 1), arrive('b'), end('b', 0)],
  ],
  ['barrier', 'an action that runs twice', withActionIn('b'), withActionIn('b', 'b')],
  ['barrier', 'an action in the wrong party', withActionIn('b'), withActionIn('a')],
  ['queue', 'an item taken twice', [put('x'), took('x'), drain()], [put('x'), took('x'), drain('x')]],
  [
    'queue',
    'a lost item',
    [put('x'), took(undefined, 'unknown'), drain()],
    [put('x'), took(undefined, 'failed'), drain()],
  ],
  ['queue', 'an item that was refused', [put('x', 'unknown'), took('x')], [put('x', 'failed'), took('x')]],
  ['topic', 'a gap', broadcast('xyz', 'xy'), broadcast('xz', 'xz')],
  ['topic', 'two orders', broadcast('xyz', 'xyz'), broadcast('xyz', 'yxz')],
  ['topic', 'a repeat', broadcast('xy', 'xy'), broadcast('xyx', 'xy')],
  ['progress', 'a call that never returns', [ask('a'), { kind: 'killed' }], [ask('a')]],
  [
    'progress',
    'nothing but failures after the faults',
    [{ kind: 'healed' }, add('a')],
    [add('a'), { kind: 'healed' }, add('b', 'failed')],
  ],
  ['errors', 'a recorded defect', [], [{ kind: 'defect', check: 'errors', message: 'TypeError' }]],
];

describe('the checker rejects', () => {
  test.each(CASES)('%s: %s', (name, _fault, good, bad) => {
    expect(failedChecks(good)).toEqual([]);
    expect(failedChecks(bad)).toContain(name);
  });
});

test('a paused holder may hear of its loss late, but must not find its hold valid', () => {
  const overtaken = [take('a', writer(1)), take('b', writer(2)), release('b')];

  expect(failedChecks([overtaken, letGo('a')], false)).toEqual([]);
  expect(failedChecks([overtaken, release('a')], false)).toEqual(['exclusion']);
});
