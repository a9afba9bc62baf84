/**
 * The first engine: a line of ephemeral sequential nodes, and a policy that says who is admitted.
 *
 * admission.ts argues why it is safe, and local-queue.ts how one client's callers share a node.
 */
import { perClient } from '../../client/runtime.js';
import type { Site } from '../../client/site.js';
import type { Wait } from '../../client/wait.js';
import type { Reader } from '../../core/reader.js';
import { idOf, type Claim } from '../../format/contender-name.js';
import { isShown } from '../../format/holder.js';
import { readContenders } from '../../format/line.js';
import { encodeRecord } from '../../format/record.js';
import type { Scope } from '../hold/context.js';
import { Task } from '../hold/task.js';
import { Neighbours } from './admission.js';
import type { LineGrant } from './line-grant.js';
import { LocalQueue, type Host, type QueueOptions } from './local-queue.js';
import type { Policy, View } from './policy.js';

type Queue = Pick<LocalQueue<unknown>, 'claim' | 'unlisted' | 'queued' | 'stopHandOffs'>;

/** One client's callers in one line. It lasts for as long as there are any. */
class Locals extends Neighbours {
  readonly queues = new Set<Queue>();
  /** The queues that later callers may join, by what those want. */
  readonly open = new Map<string, Queue>();
  /** What the rule's state was when this client last saw it. */
  stamp: unknown;
}

const locals = perClient<Locals>();

let viewsBegun = 0;

/** Any view with a higher serial has been read after this call. */
export function lastSerial(): number {
  return viewsBegun;
}

export interface LineOptions {
  /** Whether each caller has a node of its own. */
  readonly fair: boolean;
  /** Where the nodes stand, if not directly under the primitive's path. */
  readonly path?: string;
  readonly within?: string;
  /** What each node says about itself, besides the client's name. */
  readonly fields?: object;
}

export class Line<S = unknown> implements Host<S> {
  readonly site: Site;
  readonly path: string;
  readonly within: string | undefined;
  readonly policy: Policy<S>;
  readonly fair: boolean;
  grantedAtMs = -Infinity;
  /** Callers share an entry only if their lines agree in this. */
  variant = '';
  readonly #fields: object | undefined;
  readonly #key: string;

  constructor(site: Site, policy: Policy<S>, { fair, path = site.path, within, fields }: LineOptions) {
    this.site = site;
    this.path = path;
    this.within = within;
    this.policy = policy;
    this.fair = fair;
    this.#fields = fields;
    this.#key = `${policy.family} ${path}`;
  }

  /**
   * Waits until the claim is admitted.
   *
   * - If the caller leaves, it owns nothing, even if the grant and its leaving cross.
   * - If the session ends, or someone deletes the node, it queues again.
   */
  acquire(claim: Claim, wait: Wait, special?: QueueOptions): Promise<LineGrant> {
    // A try has a node of its own: a hand-off would take it past the other clients' waiters.
    const options = special ?? (wait.isTry ? { isTry: true } : undefined);
    // A node has one label, so only callers with the same one share it.
    const { label } = wait.call.limits;
    const key = this.fair || options ? undefined : claim.marker + this.variant + (label ? `\n${label}` : '');
    const shared = key === undefined ? undefined : this.#locals()?.open.get(key);
    const queue = (shared as LocalQueue<S> | undefined) ?? this.#newQueue(claim, { ...options, label }, key);
    return queue.join(wait, this);
  }

  /** Lists the line. Callers who ask together share the listing. */
  view(reader: Reader): Promise<View<S>> {
    const { policy, path } = this;
    return reader.share(this.#key, async (shared) => {
      const serial = ++viewsBegun;
      const here = this.#locals();
      const listing = readContenders(shared, path, policy.family, here?.lastView?.contenders);
      const [contenders, state] = policy.readState
        ? await Promise.all([listing, policy.readState(shared)])
        : [await listing, undefined as S];
      const view = { contenders, state, admitted: policy.rule(contenders, state), serial };
      if (here) here.lastView = view;
      return view;
    });
  }

  data(extra?: object): Buffer {
    return encodeRecord(this.policy.family, {
      name: this.site.runtime.settings.name,
      ...(isShown(this.policy.family) && this.site.runtime.platform.whereabouts()),
      ...this.#fields,
      ...extra,
    });
  }

  /** The waiting nodes of a view, and this client's callers who stand behind another's node. */
  countWaiting({ contenders, admitted }: View<S>): number {
    const queues = [...(this.#locals()?.queues ?? [])];
    return queues.reduce((sum, queue) => sum + queue.unlisted, contenders.length - admitted);
  }

  /** The Tasks of this client's callers who are counted as waiting in a view, or of those who want one mode. */
  queuedTasks({ contenders, admitted }: View<S>, mode?: Claim['mode']): Task[] {
    // Where the line only orders its callers, its head is waiting too.
    const waiting = new Set(
      contenders.slice(this.policy.onlyOrders ? 0 : admitted).map(({ name }) => idOf(name)),
    );
    const waits = [...(this.#locals()?.queues ?? [])].flatMap((queue) => queue.queued(waiting, mode));
    return [...new Set(waits.flatMap(({ call }) => Task.of(call.context as Scope | undefined) ?? []))];
  }

  /** Makes this client's next callers go through the line, because the rule's state has changed. */
  stopHandOffs(): void {
    for (const queue of this.#locals()?.queues ?? []) queue.stopHandOffs();
  }

  /** Does the same, and keeps them from sharing the fate of those who are waiting now. */
  beginEra(): void {
    this.#locals()?.open.clear();
    this.stopHandOffs();
  }

  /** Keeps this client's next readers from joining its earlier ones, whose node may be ahead of a writer's. */
  splitReaders(): void {
    const open = this.#locals()?.open;
    for (const [key, { claim }] of open ?? []) if (claim.mode === 'shared') open!.delete(key);
  }

  /** Stops hand-offs if `stamp` is not what it was when this client last saw the state. */
  noteState(stamp: unknown): void {
    const here = this.#locals();
    if (!here || here.stamp === stamp) return;
    here.stamp = stamp;
    this.stopHandOffs();
  }

  #newQueue(claim: Claim, options: QueueOptions, key: string | undefined): LocalQueue<S> {
    const table = locals(this.site.runtime);
    const here = table.get(this.#key) ?? new Locals();
    table.set(this.#key, here);
    const queue: LocalQueue<S> = new LocalQueue(this, here, claim, options, () => {
      if (key !== undefined && here.open.get(key) === queue) here.open.delete(key);
      if (here.queues.delete(queue) && here.queues.size === 0) table.delete(this.#key);
    });
    here.queues.add(queue);
    if (key !== undefined) here.open.set(key, queue);
    return queue;
  }

  #locals(): Locals | undefined {
    return locals(this.site.runtime).get(this.#key);
  }
}
