/** Tells, from outside the library, which of its rarer paths a run took. A check of a path never taken proves nothing. */
import type { Write } from '../../src/core/connection.js';
import type { Activity, MemoryServer, Message } from '../../src/testing/memory/server.js';
import { operationsOf, succeeded, type Entry } from '../history/history.js';

export const MILESTONES = [
  'hand-off',
  'joined readers',
  'on deck',
  'downgrade',
  'partial release',
  'resize',
  'combined updates',
  'signalled waiter',
  'barrier trip with an action',
  'broken barrier',
  'lost reply to a create',
  'lost reply to an update',
  'expiry',
  'lost hold',
  'abort',
  'unknown outcome',
] as const;

type Milestone = (typeof MILESTONES)[number];

const creates = (writes: readonly Write[], part: string): boolean =>
  writes.some(({ op, path }) => op === 'create' && path.includes(part));

export class Milestones {
  readonly #reached = new Set<Milestone>();
  readonly #readers = new Set<string>();
  #counterWrites = 0;

  constructor(private readonly server: MemoryServer) {
    server.observe((activity) => this.#observe(activity));
  }

  lost(message: Message): void {
    if (message.kind !== 'reply' || !message.reply.ok) return;
    const { request } = message;
    this.#mark('lost reply to a create', request.op === 'create' && request.path.includes('/_c_'));
    this.#mark('lost reply to an update', request.op === 'multi' && creates(request.writes, '/receipt-'));
  }

  recorded(entry: Entry): void {
    if (entry.kind === 'ended') this.#readers.delete(entry.hold);
    if (entry.kind !== 'granted' || entry.mode !== 'shared') return;
    const nodes = this.server.paths().filter((path) => path.includes('__READ__'));
    this.#mark('joined readers', this.#readers.add(entry.hold).size > nodes.length);
  }

  reached(history: readonly Entry[]): ReadonlySet<Milestone> {
    const done = operationsOf(history).filter(succeeded);
    const increments = done.filter(({ path, op }) => path === '/counter' && op === 'add');
    this.#mark('combined updates', increments.length > this.#counterWrites);
    for (const entry of history) {
      // The low byte of a token counts the grants of one node.
      if (entry.kind === 'granted') this.#mark('hand-off', (BigInt(entry.token ?? 0) & 0xffn) > 0n);
      if (entry.kind === 'ended') this.#mark('lost hold', entry.lost);
      if (entry.kind !== 'return') continue;
      this.#mark('signalled waiter', entry.output === 'signalled');
      this.#mark('unknown outcome', entry.outcome === 'unknown');
      this.#mark('abort', entry.error === 'Error: aborted');
      this.#mark('broken barrier', entry.error?.startsWith('BrokenBarrierError') === true);
    }
    this.#mark(
      'barrier trip with an action',
      done.some((operation) => operation.op === 'arrive' && operation.hasAction),
    );
    return this.#reached;
  }

  #observe(activity: Activity): void {
    if (activity.kind === 'sessionEnded') this.#mark('expiry', activity.reason === 'expired');
    if (activity.kind !== 'served' || !activity.reply.ok) return;
    const { request } = activity;
    if (request.op === 'getData' && request.watch && !this.#reached.has('on deck'))
      this.#mark('on deck', this.#isLastInLock(request.path));
    if (request.op !== 'multi') return;
    const { writes } = request;
    if (creates(writes, '/counter/') && creates(writes, '/receipt-')) this.#counterWrites++;
    this.#mark('downgrade', creates(writes, '__READ__'));
    this.#mark('partial release', creates(writes, '-permits-'));
    this.#mark('resize', creates(writes, '/resizable/') && creates(writes, '/receipt-'));
  }

  /** Nobody is behind the last node, so a watch on it is its own waiter's, who is on deck. */
  #isLastInLock(path: string): boolean {
    if (!path.startsWith('/lock/_c_')) return false;
    const line = this.server.paths().filter((other) => other.startsWith('/lock/_c_'));
    return line.every((other) => other.slice(-10) <= path.slice(-10));
  }

  #mark(milestone: Milestone, isReached: boolean): void {
    if (isReached) this.#reached.add(milestone);
  }
}
