/** Each case is a history that the checker accepts, and a small change to it that the checker must reject. */
import { describe, expect, test } from 'vitest';
import { check, type Assumptions } from './checker.js';
import type { Claim, Event, Intent, Outcome } from './history.js';

type Events = readonly ((Event & { who?: string }) | Events)[];

/** Each event takes a millisecond. */
const ASSUMPTIONS = { punctual: true, sessionTimeoutMs: 10, promptness: { withinMs: 10, settleMs: 100 } };

/** A call's id begins with its client's name, which is one letter. */
function failedChecks(events: Events, assumptions?: Partial<Assumptions>): string[] {
  const history = ((events as unknown[]).flat(Infinity) as Event[]).map((event, atMs) => ({
    who: 'call' in event ? event.call[0]! : 'a',
    ...event,
    atMs,
  }));
  return [...new Set(check(history, { ...ASSUMPTIONS, ...assumptions }).map((violation) => violation.check))];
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

const other = (call: string, what: string, output?: unknown, outcome?: Outcome) =>
  done(call, { op: 'other', what }, output, outcome);
/** A claim of a job that gives `about`, or a run of that tick. */
const ran = (call: string, token: number, about: string) => [
  begin(call, { op: 'acquire', about }),
  grant(call, writer(token)),
  release(call),
];
const job = (...rest: Events) => [other('s', 'submit'), ran('a', 1, 'x'), rest];
const result = (value: string, call = 'r') => other(call, 'result', value);
const ticked = (...rest: Events) => [other('s', 'schedule'), ran('a', 1, '2'), rest];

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

const TAKE: Intent = { op: 'take' };
const WORK: Intent = { op: 'take', works: true };
const received = (call: string, item: string): Event => ({ kind: 'received', call, item });
const got = (call: string, item: string) => [begin(call, TAKE), received(call, item), end(call, item)];
const failure = (call: string, error = 'Error'): Event => ({
  kind: 'return',
  call,
  outcome: 'failed',
  error,
});
const foundNone = done('t', { op: 'take', isTry: true }, undefined, 'failed');
const outage = (who: string): Events =>
  ['suspended', 'connected'].map((state) => ({ kind: 'link', who, state, session: '0x1' }));
const pausedUntil = (untilMs: number): Event => ({ kind: 'paused', untilMs });
const killed = (who: string): Events => [{ kind: 'killed', who }];

const askFairly = (call: string, isFair = true) => begin(call, { op: 'acquire', isFair });
const queued = (call: string): Event => ({ kind: 'queued', call });
const served = (call: string, claim: Claim) => [grant(call, claim), release(call)];
/** `a` is in line before `b` begins, and `b` is served first. */
const overtaking = (a: Claim, b: Claim, meanwhile: Events = [], isFair = true) => [
  [askFairly('a'), queued('a'), meanwhile],
  [askFairly('b', isFair), served('b', b), served('a', a)],
];
const WRITER: Claim = { mode: 'exclusive' };

const attempt = (call: string, wanted: Claim) => begin(call, { op: 'acquire', wanted, isTry: true });
const refuse = (call: string) => end(call, undefined, 'failed');
const refusedBeside = (held: Claim, wanted: Claim) => [
  [resize(3), attempt('a', held), grant('a', held)],
  [attempt('b', wanted), refuse('b'), release('a')],
];

const holdOn = (call: string, node: string, claim: Claim): Events => [
  ask(call),
  { kind: 'granted', call, hold: call, node, ...claim },
];
const deleted = (node: string, held = true, of?: string): Event => ({ kind: 'deleted', node, held, of });
const staying = (call: string, ms: number) => Array.from({ length: ms }, () => valid(call));

const reduce = (by: number, outcome?: Outcome) => done(`u${by}`, { op: 'reduce', by }, undefined, outcome);
const size = (value: number) => done('s', { op: 'readSize' }, value);
const destroy = (outcome?: Outcome) => done('x', { op: 'destroy' }, undefined, outcome);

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
  [
    'signal',
    'a signal that is still late when a pause is over',
    [take('a', writer(1)), pausedUntil(4), take('b', writer(2)), letGo('a'), release('b')],
    [take('a', writer(1)), pausedUntil(3), take('b', writer(2)), letGo('a'), release('b')],
  ],
  [
    'exclusion',
    'a hold that is valid after a pause in which another was granted',
    [take('a', writer(1)), pausedUntil(9), take('b', writer(2)), letGo('a'), release('b')],
    [take('a', writer(1)), pausedUntil(9), take('b', writer(2)), release('a'), release('b')],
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
    [put('x'), took('x', 'unknown'), drain()],
    [put('x'), took(undefined, 'failed'), drain()],
  ],
  [
    'queue',
    'a lost item that no error carried',
    [put('x'), took('x', 'unknown'), drain('x')],
    [put('x'), took(undefined, 'unknown'), drain()],
  ],
  [
    'queue',
    'the loss of another item than the error carried',
    [put('x'), put('y'), took('x', 'unknown'), drain('y')],
    [put('x'), put('y'), took('x', 'unknown'), drain('x')],
  ],
  [
    'queue',
    'a lost item that a dead taker never had',
    [put('x'), begin('t', TAKE), received('t', 'x'), killed('t'), drain()],
    [put('x'), begin('t', TAKE), killed('t'), drain()],
  ],
  [
    'queue',
    'a lost item on which the work failed',
    [put('x'), begin('t', WORK), received('t', 'x'), end('t', undefined, 'unknown'), drain()],
    [put('x'), begin('t', WORK), received('t', 'x'), failure('t'), drain()],
  ],
  [
    'order',
    'items that leave out of order',
    [put('x'), put('y'), got('a', 'x'), got('b', 'y')],
    [put('x'), put('y'), got('a', 'y'), got('b', 'x')],
  ],
  [
    'order',
    'the same, unless they were put at once',
    [begin('px', { op: 'put', item: 'x' }), put('y'), end('px'), got('a', 'y'), got('b', 'x')],
    [put('x'), put('y'), got('a', 'y')],
  ],
  [
    'order',
    'the same, unless they were taken at once',
    [put('x'), put('y'), begin('b', TAKE), got('a', 'y'), received('b', 'x'), end('b', 'x')],
    [put('x'), put('y'), got('a', 'y'), begin('b', TAKE), received('b', 'x'), end('b', 'x')],
  ],
  [
    'order',
    'a drain out of order',
    [
      put('x'),
      put('y'),
      begin('d', { op: 'drain' }),
      received('d', 'x'),
      received('d', 'y'),
      end('d', ['x', 'y']),
    ],
    [
      put('x'),
      put('y'),
      begin('d', { op: 'drain' }),
      received('d', 'y'),
      received('d', 'x'),
      end('d', ['y', 'x']),
    ],
  ],
  [
    'order',
    'a returned item that is not at the front',
    [put('x'), put('y'), begin('w', WORK), received('w', 'x'), got('a', 'y'), failure('w'), got('b', 'x')],
    [put('x'), put('y'), begin('w', WORK), received('w', 'x'), failure('w'), got('a', 'y'), got('b', 'x')],
  ],
  [
    'order',
    'the same, unless its worker was cut off',
    [put('x'), put('y'), begin('w', WORK), received('w', 'x'), outage('w'), failure('w'), got('a', 'y')],
    [put('x'), put('y'), begin('w', WORK), received('w', 'x'), outage('z'), failure('w'), got('a', 'y')],
  ],
  [
    'order',
    'an item that no failed take can have claimed',
    [put('x'), put('y'), begin('t', TAKE), failure('t'), got('a', 'y')],
    [begin('t', TAKE), failure('t'), put('x'), put('y'), got('a', 'y')],
  ],
  [
    'order',
    'a poll that misses an item',
    [put('x'), got('a', 'x'), foundNone],
    [put('x'), foundNone, got('a', 'x')],
  ],
  [
    'fairness',
    'a caller that overtakes',
    [askFairly('a'), queued('a'), askFairly('b'), served('a', WRITER), served('b', WRITER)],
    overtaking(WRITER, WRITER),
  ],
  [
    'fairness',
    'the same, unless it began before the other was seen',
    [askFairly('a'), askFairly('b'), queued('a'), served('b', WRITER), served('a', WRITER)],
    overtaking(WRITER, WRITER),
  ],
  [
    'fairness',
    'the same, unless it is unfair',
    overtaking(WRITER, WRITER, [], false),
    overtaking(WRITER, WRITER),
  ],
  [
    'fairness',
    'the same, unless the other was cut off',
    overtaking(WRITER, WRITER, outage('a')),
    overtaking(WRITER, WRITER, outage('b')),
  ],
  [
    'fairness',
    'the same, unless the other lost its node',
    overtaking(WRITER, WRITER, [deleted('/p/n', false, 'a')]),
    overtaking(WRITER, WRITER, [deleted('/p/n', false, 'z')]),
  ],
  [
    'fairness',
    'a reader that passes a waiting writer',
    overtaking(reader, reader),
    overtaking(WRITER, reader),
  ],
  [
    'fairness',
    'a small request that passes a large one',
    [resize(3), overtaking(permits(2), permits(1))],
    [
      resize(3),
      take('h', permits(2)),
      askFairly('a'),
      queued('a'),
      askFairly('b'),
      served('b', permits(1)),
      release('h'),
      served('a', permits(2)),
    ],
  ],
  [
    'tries',
    'tries that all lose',
    [attempt('a', WRITER), attempt('b', WRITER), refuse('b'), served('a', WRITER)],
    [attempt('a', WRITER), attempt('b', WRITER), refuse('b'), refuse('a')],
  ],
  [
    'tries',
    'a try that is refused free permits',
    refusedBeside(permits(2), permits(2)),
    refusedBeside(permits(2), permits(1)),
  ],
  [
    'tries',
    'a try that is refused for a hold that has ended',
    [attempt('a', WRITER), outage('a'), served('a', WRITER), attempt('b', WRITER), refuse('b')],
    [attempt('a', WRITER), served('a', WRITER), attempt('b', WRITER), refuse('b')],
  ],
  [
    'exclusion',
    'a second holder where another node was deleted',
    [holdOn('a', '/p/1', writer(1)), deleted('/p/1'), take('b', writer(2)), release('a'), release('b')],
    [holdOn('a', '/p/1', writer(1)), deleted('/p/2'), take('b', writer(2)), release('a'), release('b')],
  ],
  [
    'exclusion',
    'a second holder before the node was deleted',
    [holdOn('a', '/p/1', writer(1)), deleted('/p/1'), take('b', writer(2)), release('a'), release('b')],
    [holdOn('a', '/p/1', writer(1)), take('b', writer(2)), deleted('/p/1'), release('a'), release('b')],
  ],
  [
    'deletions',
    'a holder that is not told in time',
    [holdOn('a', '/p/1', WRITER), deleted('/p/1'), staying('a', 9), letGo('a')],
    [holdOn('a', '/p/1', WRITER), deleted('/p/1'), staying('a', 10), letGo('a')],
  ],
  [
    'deletions',
    'a holder that is not told in time after a pause',
    [holdOn('a', '/p/1', WRITER), deleted('/p/1'), pausedUntil(8), staying('a', 13), letGo('a')],
    [holdOn('a', '/p/1', WRITER), deleted('/p/1'), pausedUntil(8), staying('a', 14), letGo('a')],
  ],
  [
    'deletions',
    "a grant on a waiter's deleted node",
    [deleted('/p/1'), holdOn('a', '/p/1', WRITER), release('a')],
    [deleted('/p/1', false), holdOn('a', '/p/1', WRITER), release('a')],
  ],
  [
    'signal',
    'a grant beside a holder that has not died',
    [take('a', writer(1)), killed('a'), take('b', writer(2)), release('b')],
    [take('a', writer(1)), take('b', writer(2)), release('b'), killed('a')],
  ],
  [
    'permits',
    'a grant under a size that had been reduced',
    [resize(2), reduce(1, 'unknown'), both(permits(1), permits(1))],
    [resize(2), reduce(1), both(permits(1), permits(1))],
  ],
  [
    'sizes',
    'a reduction that was lost',
    [resize(3), reduce(1), reduce(2, 'unknown'), size(2)],
    [resize(3), reduce(1), size(3)],
  ],
  [
    'sizes',
    'a reduction that was made twice',
    [resize(3), reduce(1, 'unknown'), size(2)],
    [resize(3), reduce(1, 'unknown'), size(1)],
  ],
  [
    'sizes',
    'a size that no drain has raised',
    [resize(3), resize(1), done('d', { op: 'drainPermits' }, -2), size(3)],
    [resize(3), resize(1), done('d', { op: 'drainPermits' }, 0), size(3)],
  ],
  [
    'destroy',
    'a DestroyedError with no cause',
    [ask('a'), destroy('unknown'), failure('a', 'DestroyedError')],
    [ask('a'), destroy('failed'), failure('a', 'DestroyedError')],
  ],
  ['destroy', 'a write to what has been destroyed', [destroy('unknown'), add('a')], [destroy(), add('a')]],
  ['queue', 'an item that was refused', [put('x', 'unknown'), took('x')], [put('x', 'failed'), took('x')]],
  ['jobs', 'no result', job(result('x')), job()],
  ['jobs', 'two results', job(result('x'), result('x', 'q')), job(result('x'), result('failed', 'q'))],
  ['jobs', "a lost claim's result", job(ran('b', 2, 'y'), result('y')), job(ran('b', 2, 'y'), result('x'))],
  [
    'jobs',
    'a claim after the end',
    job(ran('b', 2, 'y'), result('failed')),
    job(result('failed'), ran('b', 2, 'y')),
  ],
  [
    'jobs',
    'a job that was refused',
    [other('s', 'submit', undefined, 'unknown'), result('failed')],
    [other('s', 'submit', undefined, 'failed'), result('failed')],
  ],
  ['ticks', 'one that goes back', ticked(ran('b', 2, '2')), ticked(ran('b', 2, '1'))],
  [
    'ticks',
    'one that had finished',
    ticked(other('l', 'look', '2'), ran('b', 2, '2')),
    ticked(other('l', 'look', '3'), ran('b', 2, '2')),
  ],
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

  expect(failedChecks([overtaken, letGo('a')], { punctual: false })).toEqual([]);
  expect(failedChecks([overtaken, release('a')], { punctual: false })).toEqual(['exclusion']);
});

describe('where the server can be seen, an item may go missing only if', () => {
  const removed = (who: string, sentAtMs: number): Events => [{ kind: 'removed', who, item: 'x', sentAtMs }];
  const judge = (intent: Intent, removal: Events) =>
    failedChecks(
      [put('x'), begin('t', intent), received('t', 'x'), end('t', 'x', 'unknown'), removal, drain()],
      { seesRemovals: true },
    );
  const [DURING_CALL, AFTER_CALL] = [3.5, 4.5];

  test("that take's client removed it", () => {
    expect(judge(TAKE, removed('t', DURING_CALL))).toEqual([]);
    expect(judge(TAKE, [])).toEqual(['queue']);
    expect(judge(TAKE, removed('z', DURING_CALL))).toEqual(['queue']);
  });

  test('the removal was sent while its caller was there, or the work on it was done', () => {
    expect(judge(TAKE, removed('t', AFTER_CALL))).toEqual(['queue']);
    expect(judge(WORK, removed('t', AFTER_CALL))).toEqual([]);
  });
});
