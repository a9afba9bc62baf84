/** Who stands in a line, for people to read. */
import { Watcher } from '../../client/watcher.js';
import type { Results } from '../../core/connection.js';
import type { Participant } from '../../core/participant.js';
import type { Reader } from '../../core/reader.js';
import { mayGainLabel, participantOf } from '../../format/holder.js';
import type { Contender } from '../../format/line.js';
import type { Line } from './line.js';
import type { View } from './policy.js';
import { PUBLISH_AFTER_MS } from './tenure.js';

export type { Participant };

type Node = Contender & Results['getData'];

const MAX_HOLDERS = 100;
/** In a fast line the holders of a listing have gone by the time they are read, and these have taken over. */
const SUCCESSORS = 8;
/** When a holder's label is looked for, counted from when it was first seen to hold. */
const LABEL_LOOKS_MS = [1.2, 2.5, 6].map((times) => times * PUBLISH_AFTER_MS);

/** Who has a lock, and who is next. In unfair mode one entry may stand for several callers of one client. */
export interface LockState {
  /** Those who hold it. */
  readonly holders: readonly Participant[];
  /** Those who wait, in the order they will be served. */
  readonly waiters: readonly Participant[];
}

/**
 * Reads the data of a line's nodes, each only once, since little of what it says ever changes. The exception is the
 * label that a holder may gain after a second. A watch for that would cost every quick hold a request.
 */
export class Roster<S> {
  readonly #line: Line<S>;
  #known = new Map<string, Node>();
  /** The holders that may gain a label, with when to read each again. */
  #unlabelled = new Map<string, number[]>();
  #reader: Reader | undefined;
  #wakeAtMs = Infinity;

  constructor(line: Line<S>) {
    this.#line = line;
  }

  /** A node that has left since the listing is left out, as it would be a moment later. */
  async read(reader: Reader, most?: (admitted: number) => number): Promise<View<S> & { nodes: Node[] }> {
    const { path, policy } = this.#line;
    const { contenders, state, admitted, serial } = await this.#line.view(reader);
    const found = await Promise.all(
      contenders.slice(0, most?.(admitted)).map(async (contender) => {
        const node =
          this.#known.get(contender.name) ?? (await reader.peek('getData', `${path}/${contender.name}`));
        return node && { ...contender, ...node };
      }),
    );
    const nodes = found.filter((node) => node !== null);
    this.#known = new Map(nodes.map((node) => [node.name, node]));
    return { contenders: nodes, nodes, state, admitted: policy.rule(nodes, state), serial };
  }

  /** For a stream, whose `reader` it wakes when a label may have appeared. */
  async readParticipants(reader: Reader): Promise<{ view: View<S>; participants: LockState }> {
    this.#forgetStale(reader);
    const view = await this.read(reader);
    if (reader instanceof Watcher && !this.#line.policy.onlyOrders)
      this.#awaitLabels(view.nodes.slice(0, view.admitted), reader);
    const all = view.nodes.map(participantOf);
    return {
      view,
      participants: { holders: all.slice(0, view.admitted), waiters: all.slice(view.admitted) },
    };
  }

  #forgetStale(reader: Reader): void {
    const nowMs = this.#line.site.runtime.platform.now();
    if (reader !== this.#reader) {
      this.#known.clear();
      this.#unlabelled.clear();
      this.#wakeAtMs = Infinity;
    }
    this.#reader = reader;
    if (this.#wakeAtMs <= nowMs) this.#wakeAtMs = Infinity;
    for (const [name, looks] of this.#unlabelled) {
      if (!(looks[0]! <= nowMs)) continue;
      looks.shift();
      this.#known.delete(name);
    }
  }

  #awaitLabels(holders: readonly Node[], watcher: Watcher): void {
    const { platform } = this.#line.site.runtime;
    const looksAt = (name: string): number[] =>
      this.#unlabelled.get(name) ?? LABEL_LOOKS_MS.map((afterMs) => platform.now() + afterMs);
    this.#unlabelled = new Map(
      holders.filter(({ data }) => mayGainLabel(data)).map(({ name }) => [name, looksAt(name)]),
    );
    const next = [...this.#unlabelled.values()].reduce(
      (least, [atMs = least]) => Math.min(least, atMs),
      Infinity,
    );
    if (next >= this.#wakeAtMs) return;
    this.#wakeAtMs = next;
    platform.at(next, () => watcher.wake(), true);
  }
}

/** The first of those who hold now. */
export async function readHolders<S>(line: Line<S>, reader: Reader): Promise<Participant[]> {
  const most = (admitted: number): number => Math.min(admitted + SUCCESSORS, MAX_HOLDERS);
  const { nodes, admitted } = await new Roster(line).read(reader, most);
  return nodes.slice(0, admitted).map(participantOf);
}
