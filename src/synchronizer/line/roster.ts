/** Who stands in a line, for people to read. */
import type { Results } from '../../core/connection.js';
import type { Reader } from '../../core/reader.js';
import type { Contender } from '../../format/line.js';
import { parseRecord } from '../../format/record.js';
import type { Line } from './line.js';
import type { View } from './policy.js';

/** A client that holds, or waits for, a lock or permits. */
export interface Participant {
  /** The `name` of its client. For another library's contender it is the node's data, or else the node's name. */
  readonly name: string;
  /** When it joined the line, on the ensemble's clock. */
  readonly since: Date;
  /** What it holds or wants. */
  readonly mode: 'exclusive' | 'shared' | 'permits';
  /** How many permits, when `mode` is `'permits'`. */
  readonly permits?: number;
}

/** Who has a lock, and who is next. In unfair mode one entry may stand for several callers of one client. */
export interface LockState {
  /** Those who hold it. */
  readonly holders: readonly Participant[];
  /** Those who wait, in the order they will be served. */
  readonly waiters: readonly Participant[];
}

/** Reads the data of a line's nodes, each only once, since what it says never changes. */
export class Roster<S> {
  readonly #line: Line<S>;
  #known = new Map<string, Contender & Results['getData']>();

  constructor(line: Line<S>) {
    this.#line = line;
  }

  /** A node that has left since the listing is left out, as it would be a moment later. */
  async read(reader: Reader): Promise<View<S> & { nodes: (Contender & Results['getData'])[] }> {
    const { path, policy } = this.#line;
    const { contenders, state, serial } = await this.#line.view(reader);
    const found = await Promise.all(
      contenders.map(async (contender) => {
        const node =
          this.#known.get(contender.name) ?? (await reader.peek('getData', `${path}/${contender.name}`));
        return node && { ...contender, ...node };
      }),
    );
    const nodes = found.filter((node) => node !== null);
    this.#known = new Map(nodes.map((node) => [node.name, node]));
    return { contenders: nodes, nodes, state, admitted: policy.rule(nodes, state), serial };
  }

  async readParticipants(reader: Reader): Promise<{ view: View<S>; participants: LockState }> {
    const view = await this.read(reader);
    const all = view.nodes.map(participantOf);
    return {
      view,
      participants: { holders: all.slice(0, view.admitted), waiters: all.slice(view.admitted) },
    };
  }
}

function participantOf({ name, claim, data, stat }: Contender & Results['getData']): Participant {
  const given = parseRecord(data)?.name;
  return {
    name: typeof given === 'string' ? given : data.toString() || name,
    since: new Date(stat.ctime),
    mode: claim.mode,
    ...(claim.mode === 'permits' && { permits: claim.permits }),
  };
}
