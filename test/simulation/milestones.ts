/** Tells, from outside the library, which of its rarer paths a run took. A check of a path never taken proves nothing. */
import { dirname } from 'node:path/posix';
import type { Results, Write } from '../../src/core/connection.js';
import {
  INCIDENTS,
  type Activity,
  type Incident,
  type Message,
  type SimulatedEnsemble,
} from '../../src/testing/simulation/ensemble.js';
import { entriesOf, operationsOf, succeeded, type Entry } from '../history/history.js';
import { isPausedAt, tenanciesOf, type Tenancy } from '../history/tenancies.js';
import { SHORT_LINE } from './episodes/lines.js';
import { appliedWrites, OUTSIDER, type ServerView } from './server-view.js';

export const MILESTONES = [
  'hand-off',
  'joined readers',
  'on deck',
  'downgrade',
  'reader passing a writer',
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
  'turn-taking',
  'a try pushing a loser aside',
  'stalled head removed',
  'lingering last state',
  'dismissed waiter',
  'first resize under holders',
  'drained permits',
  'size raised by a drain',
  'shortcut in a long line',
  'batch of joins',
  'fair caller seen in line',
  'holder told of a delete',
  "waiter's node deleted",
  'dead waiter',
  'returned item',
  'item in an error',
  'hold lost in a pause',
  'grant while the holder is paused',
  'hold lost by a drifting clock',
  'call refused at a quota',
  'call refused by an ACL',
  ...INCIDENTS,
] as const;

type Milestone = (typeof MILESTONES)[number];

const LIFE_FOLDER = /\/~[\da-f-]{36}$/;

const creates = (writes: readonly Write[], part: string): boolean =>
  writes.some(({ op, path }) => op === 'create' && path.includes(part));

export class Milestones {
  readonly #reached = new Set<Milestone>();
  readonly #readers = new Set<string>();
  #counterWrites = 0;

  constructor(
    private readonly server: SimulatedEnsemble,
    private readonly view: ServerView,
  ) {}

  met(incident: Incident): void {
    this.#reached.add(incident);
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

  /** `drifting` names the clients whose clocks run fast or slow. */
  reached(history: readonly Entry[], drifting: readonly string[]): ReadonlySet<Milestone> {
    const done = operationsOf(history).filter(succeeded);
    const increments = done.filter(({ path, op }) => path === '/counter' && op === 'add');
    this.#mark('combined updates', increments.length > this.#counterWrites);
    for (const entry of history) {
      // The low byte of a token counts the grants of one node.
      if (entry.kind === 'granted') this.#mark('hand-off', (BigInt(entry.token ?? 0) & 0xffn) > 0n);
      if (entry.kind === 'ended') this.#mark('lost hold', entry.lost);
      if (entry.kind === 'ended' && entry.lost)
        this.#mark('hold lost by a drifting clock', drifting.includes(entry.who));
      if (entry.kind !== 'return') continue;
      this.#mark('call refused at a quota', entry.error?.includes('QUOTA_EXCEEDED') === true);
      this.#mark('call refused by an ACL', entry.error?.includes('NO_AUTH') === true);
      this.#mark('signalled waiter', entry.output === 'signalled');
      this.#mark('unknown outcome', entry.outcome === 'unknown');
      this.#mark('abort', entry.error === 'Error: aborted');
      this.#mark('broken barrier', entry.error?.startsWith('BrokenBarrierError') === true);
    }
    this.#mark(
      'barrier trip with an action',
      done.some((operation) => operation.op === 'arrive' && operation.hasAction),
    );
    const drained = done.filter(({ op }) => op === 'drainPermits').map(({ output }) => output as number);
    this.#mark(
      'drained permits',
      drained.some((permits) => permits > 0),
    );
    this.#mark(
      'size raised by a drain',
      drained.some((permits) => permits < 0),
    );
    this.#judgeLines(history);
    this.#judgeQueue(history);
    this.#judgePauses(history);
    return this.#reached;
  }

  #judgeLines(history: readonly Entry[]): void {
    const [queued, grants] = [entriesOf(history, 'queued'), entriesOf(history, 'granted')];
    const killed = new Set(entriesOf(history, 'killed').map(({ who }) => who));
    const lost = new Set(entriesOf(history, 'ended').flatMap(({ hold, lost }) => (lost ? [hold] : [])));
    const unfinished = new Set(
      operationsOf(history).flatMap(({ call, end }) => (end === Infinity ? [call] : [])),
    );
    const granted = new Set(grants.map(({ call }) => call));
    this.#mark(
      'fair caller seen in line',
      queued.some(({ call }) => granted.has(call)),
    );
    this.#mark(
      'dead waiter',
      queued.some(({ who, call }) => killed.has(who) && unfinished.has(call) && !granted.has(call)),
    );
    for (const { node, held } of entriesOf(history, 'deleted')) {
      this.#mark("waiter's node deleted", !held);
      this.#mark(
        'holder told of a delete',
        grants.some((grant) => grant.node === node && lost.has(grant.hold)),
      );
    }
  }

  #judgePauses(history: readonly Entry[]): void {
    if (!history.some(({ kind }) => kind === 'paused')) return;
    const pathOf = new Map(operationsOf(history).map(({ call, path }) => [call, path]));
    const writers = tenanciesOf(history).filter(({ mode }) => mode === 'exclusive');
    for (const held of writers) {
      const end = history[held.trustedUntil];
      this.#mark('hold lost in a pause', end?.kind === 'ended' && end.lost && isPausedAt(held, end.atMs));
      const isRival = ({ call, start }: Tenancy) =>
        start > held.start && start < held.trustedUntil && pathOf.get(call) === pathOf.get(held.call);
      this.#mark(
        'grant while the holder is paused',
        writers.some((other) => isRival(other) && isPausedAt(held, other.atMs)),
      );
    }
  }

  #judgeQueue(history: readonly Entry[]): void {
    const items = entriesOf(history, 'received').map(({ item }) => item);
    this.#mark('returned item', new Set(items).size < items.length);
    this.#mark(
      'item in an error',
      operationsOf(history).some(
        ({ op, outcome, output }) => op === 'take' && outcome === 'unknown' && !!output,
      ),
    );
  }

  observe(activity: Activity, who: string): void {
    if (activity.kind === 'sessionEnded') this.#mark('expiry', activity.reason === 'expired');
    if (activity.kind !== 'served') return;
    const { request, reply } = activity;
    const asked = request.op === 'multiRead' ? request.reads[0]!.path : '';
    if (/^\/longLine-\d+\/_c_.*-(lock|leader)-/.test(asked) && !this.#reached.has('shortcut in a long line'))
      this.#mark('shortcut in a long line', this.#siblingsOf(asked).length >= SHORT_LINE / 2);
    if (!reply.ok) return;
    if (request.op === 'getData' && LIFE_FOLDER.test(request.path))
      this.#mark('lingering last state', (reply.value as Results['getData']).data.length > 0);
    this.#observeWrites(appliedWrites(activity), who);
    if (request.op === 'getData' && request.watch && !this.#reached.has('on deck'))
      this.#mark('on deck', this.#isLastInLock(request.path));
    if (request.op !== 'multi') return;
    const { writes } = request;
    if (creates(writes, '/counter/') && creates(writes, '/receipt-')) this.#counterWrites++;
    this.#mark('batch of joins', creates(writes, '/_c_') && creates(writes, '/~new'));
    const moves = writes.some(({ op }) => op === 'delete');
    this.#mark(moves ? 'reader passing a writer' : 'downgrade', creates(writes, '__READ__'));
    this.#mark('partial release', creates(writes, '-permits-'));
    this.#mark('resize', creates(writes, '/resizable/') && creates(writes, '/receipt-'));
  }

  #observeWrites(writes: readonly Write[], who: string): void {
    this.#mark('turn-taking', creates(writes, '/turns/_c_'));
    for (const write of writes) {
      const owner = this.view.ownerOf(write.path);
      if (write.op === 'delete' && owner && who !== OUTSIDER) {
        this.#mark('a try pushing a loser aside', writes[0]!.op === 'setData');
        this.#mark('stalled head removed', writes.length === 1 && owner !== who && write.path.includes('/~'));
      }
      if (write.op === 'setData') this.#mark('dismissed waiter', write.data.includes('"destroyed":true'));
      if (write.op === 'create' && /^\/resize-\d+\/~state$/.test(write.path))
        this.#mark('first resize under holders', this.#siblingsOf(write.path).length > 0);
    }
  }

  /** The contenders in the same folder. */
  #siblingsOf(path: string): string[] {
    return this.server.paths().filter((other) => other.startsWith(`${dirname(path)}/_c_`));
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
