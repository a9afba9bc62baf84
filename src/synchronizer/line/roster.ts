/** Who stands in a line, for people to read. */
import type { Reader } from '../../client/replies.js';
import type { Results } from '../../core/connection.js';
import { parseRecord } from '../../format/record.js';
import { countAdmitted, type View } from '../../format/rules.js';
import type { Contender } from '../../format/line.js';
import type { Folder } from './folder.js';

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

export type Entry = Contender & Results['getData'];

/** Reads the data of a line's nodes, each only once, since what it says never changes. */
export class Roster {
  readonly #folder: Folder;
  #known = new Map<string, Entry>();

  constructor(folder: Folder) {
    this.#folder = folder;
  }

  /** A node that has left since the listing is left out, as it would be a moment later. */
  async read(reader: Reader): Promise<{ view: View; entries: Entry[] }> {
    const { contenders, capacity } = await this.#folder.view(reader);
    const found = await Promise.all(contenders.map((each) => this.#entry(reader, each)));
    const entries = found.filter((entry) => entry !== null);
    this.#known = new Map(entries.map((entry) => [entry.name, entry]));
    return { view: { contenders: entries, capacity }, entries };
  }

  async readState(reader: Reader): Promise<{ view: View; state: LockState }> {
    const { view, entries } = await this.read(reader);
    const participants = entries.map(participantOf);
    const admitted = countAdmitted(view);
    return {
      view,
      state: { holders: participants.slice(0, admitted), waiters: participants.slice(admitted) },
    };
  }

  async #entry(reader: Reader, contender: Contender): Promise<Entry | null> {
    const known = this.#known.get(contender.name);
    if (known) return known;
    const node = await reader.session.read('getData', `${this.#folder.path}/${contender.name}`);
    return node && { ...contender, ...node };
  }
}

function participantOf({ name, claim, data, stat }: Entry): Participant {
  const given = parseRecord(data)?.name;
  return {
    name: typeof given === 'string' ? given : data.toString() || name,
    since: new Date(stat.ctime),
    mode: claim.mode,
    ...(claim.mode === 'permits' && { permits: claim.permits }),
  };
}
