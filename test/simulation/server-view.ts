/** What only the server knows: whose each node is, whose session has expired, and which writes were applied. */
import { basename, dirname } from 'node:path/posix';
import type { Request, Results, Write } from '../../src/core/connection.js';
import type { Stat } from '../../src/core/znode.js';
import { idOf, notesOf, parseContender } from '../../src/format/contender-name.js';
import type { Activity } from '../../src/testing/simulation/ensemble.js';
import { fits, type Event } from '../history/history.js';
import { nodeName, type LineTap } from './line-tap.js';

export const OUTSIDER = 'outsider';

const ITEM = /\/items\/\d+$/;

interface Contender {
  readonly who: string;
  readonly sessionId: bigint;
  /** What the history calls it. */
  readonly name: string;
}

/** The writes of a request that succeeded, a sequential create with the path that it was given. */
export function appliedWrites(activity: Activity): readonly Write[] {
  if (activity.kind !== 'served' || !activity.reply.ok) return [];
  const { request, reply } = activity;
  if (request.op === 'create') return [{ ...request, path: (reply.value as Results['create']).path }];
  if (request.op === 'delete' || request.op === 'setData') return [request];
  if (request.op !== 'multi') return [];
  const results = reply.value as Results['multi'];
  return request.writes.map((write, i) => ({ ...write, path: results[i]!.path ?? write.path }));
}

/** A batch of joins is the one multi that ends with a scratch node's `setData` and `delete`. */
function birthOf(request: Request, value: unknown): Stat | undefined {
  if (request.op === 'create') return (value as Results['create']).stat;
  const isBatch = request.op === 'multi' && request.writes.at(-1)?.path.endsWith('/~new');
  return isBatch ? (value as Results['multi']).at(-2)!.stat : undefined;
}

export class ServerView {
  readonly #contenders = new Map<string, Contender>();
  readonly #items = new Map<string, string>();
  /** When each path's cell was last destroyed. */
  readonly #destroyedAtMs = new Map<string, number>();
  readonly #stragglers = new Set<string>();
  readonly #expiries = new Map<string, number>();

  constructor(
    private readonly tap: LineTap,
    private readonly sentAtMs: WeakMap<Request, number>,
    private readonly record: (event: Event, who: string) => void,
    private readonly now: () => number,
  ) {}

  /** Whether a cell at or below a path is untouched, and its creation was on its way when the last one was destroyed. */
  hasStraggler(path: string): boolean {
    return [...this.#stragglers].some((cell) => `${cell}/`.startsWith(`${path}/`));
  }

  /** The nodes in all the lines at or below a path, oldest first: one client's, or everyone's. */
  contenders(path: string, who?: string): string[] {
    return [...this.#contenders]
      .filter(([node, owner]) => node.startsWith(`${path}/`) && (who ?? owner.who) === owner.who)
      .map(([node]) => node);
  }

  hasItems(queue: string): boolean {
    return [...this.#items.keys()].some((item) => item.startsWith(`${queue}/`));
  }

  ownerOf(node: string): string | undefined {
    return this.#contenders.get(node)?.who;
  }

  expiriesOf(who: string): number {
    return this.#expiries.get(who) ?? 0;
  }

  observe(activity: Activity, who: string): void {
    const { sessionId } = activity;
    if (activity.kind === 'sessionEnded') {
      if (activity.reason === 'expired') this.#expiries.set(who, this.expiriesOf(who) + 1);
      for (const [node, owner] of this.#contenders)
        if (owner.sessionId === sessionId) this.#contenders.delete(node);
    }
    if (activity.kind !== 'served') return;
    const { request, reply } = activity;
    const stat = reply.ok && birthOf(request, reply.value);
    for (const write of appliedWrites(activity)) {
      const { path } = write;
      if (ITEM.test(path)) this.#onItem(write, who, request);
      else if (basename(path) === '~state') this.#onState(write, request);
      else if (!parseContender(basename(path))) continue;
      else if (write.op === 'create')
        this.#onJoin(path, { who, sessionId, name: stat ? nodeName(path, stat) : path });
      else if (write.op === 'delete') this.#onDelete(path, who);
    }
  }

  #onState({ op, path }: Write, request: Request): void {
    const cell = dirname(path);
    if (op !== 'check') this.#stragglers.delete(cell);
    if (op === 'delete') this.#destroyedAtMs.set(cell, this.now());
    if (op === 'create' && this.sentAtMs.get(request)! <= (this.#destroyedAtMs.get(cell) ?? -1))
      this.#stragglers.add(cell);
  }

  #onItem(write: Write, who: string, request: Request): void {
    if (write.op === 'create') this.#items.set(write.path, String(write.data));
    if (write.op !== 'delete') return;
    this.record(
      { kind: 'removed', item: this.#items.get(write.path)!, sentAtMs: this.sentAtMs.get(request)! },
      who,
    );
    this.#items.delete(write.path);
  }

  #onJoin(node: string, contender: Contender): void {
    this.#contenders.set(node, contender);
    const call = this.callOf(node);
    if (call) this.record({ kind: 'queued', call }, contender.who);
  }

  #onDelete(node: string, who: string): void {
    const { name } = this.#contenders.get(node)!;
    if (who === OUTSIDER)
      this.record({ kind: 'deleted', node: name, held: this.#holds(node), of: this.callOf(node) }, who);
    this.#contenders.delete(node);
  }

  /** The fair call for which a node joined as that call began. */
  callOf(node: string): string | undefined {
    return this.tap.callOf.get(idOf(basename(node)));
  }

  /** For lines in which nobody downgrades, releases in part or resizes. */
  #holds(node: string): boolean {
    const line = this.contenders(dirname(node));
    const claims = line.slice(0, line.indexOf(node) + 1).map((each) => parseContender(basename(each))!.claim);
    return fits(claims.pop()!, claims, notesOf(basename(node)).size ?? 0);
  }
}
