/**
 * Each membership is an ephemeral node in the group's folder, whose record has the member's id and data.
 * Of the nodes with one id, the newest join counts. A node made again after an expiry keeps the rank of its
 * first, in `joined`, so that an old process cannot displace its replacement.
 */
import { map, type Observable } from 'rxjs';
import type { Client } from '../client/client.js';
import type { Reader } from '../client/replies.js';
import { calling, querying, siteOf, waiting } from '../client/wait.js';
import { checkInteger, checkName } from '../core/arguments.js';
import { ValueCodec } from '../core/codec.js';
import { MEMBER } from '../format/contender-name.js';
import { optionLimits, type WaitOptions } from '../core/limits.js';
import { decodeRecord, isDigits, type Fields } from '../format/record.js';
import { firstMatch } from '../observables/first-match.js';
import { follow } from '../observables/follow.js';
import { Folder } from '../synchronizer/line/folder.js';
import { Presence } from './presence.js';
import { Roster } from '../synchronizer/line/roster.js';

/** A live member of a group. */
export interface Member<T> {
  /** The id it joined with. */
  readonly id: string;
  /** The data it joined with, if any. */
  readonly data: T | undefined;
}

/** A place in a group. `await using` leaves. */
export interface Membership extends AsyncDisposable {
  /** Leaves the group. Resolves when that is confirmed or the link is known to be down. Calling it again does no harm. */
  leave(): Promise<void>;
}

function isMember({ id, joined }: Fields): boolean {
  return typeof id === 'string' && (joined === undefined || isDigits(joined));
}

/** Who is alive, with their data. It leaves nothing in ZooKeeper while empty. */
export class Group<T = unknown> {
  /** The members, sorted by id: now, and after each change. A non-member may subscribe. */
  readonly members$: Observable<Member<T>[]>;
  readonly #folder: Folder;
  readonly #roster: Roster;

  /** Does no I/O, and does not join. */
  constructor(client: Client, path: string) {
    const site = siteOf(client, path);
    this.#folder = new Folder(site, { family: MEMBER.family });
    this.#roster = new Roster(this.#folder);
    this.members$ = follow(site.runtime, `members ${site.path}`, (reader) => this.#read(reader)).pipe(
      map((members) => [...members]),
    );
  }

  /**
   * Joins until `leave()`, or until this process is gone, and joins again by itself after a session expiry.
   * An id is listed once, with the data of its newest join. `data` must be JSON.
   */
  async join(id: string, data?: T): Promise<Membership> {
    checkName('id', id);
    const json = new ValueCodec<T>();
    const copy = data === undefined ? undefined : json.decode(json.encode(data), this.#folder.path);
    const presence = new Presence(this.#folder, MEMBER, { id, data: copy });
    const leave = (): Promise<void> => presence.end();
    await calling(this.#folder.site, (wait) => presence.start(wait));
    return { leave, [Symbol.asyncDispose]: leave };
  }

  /** The members, sorted by id. */
  getMembers(): Promise<Member<T>[]> {
    return querying(this.#folder.site, (session) => this.#read(session));
  }

  /** Waits until there are at least `size` members, and gives them. Rejects with `TimeoutError` when the time runs out. */
  async awaitSize(size: number, options?: WaitOptions): Promise<Member<T>[]> {
    checkInteger('size', size, 0);
    return waiting(this.#folder.site, optionLimits(options), async (wait) => {
      const members = await wait.query((session) => this.#read(session));
      if (members.length >= size) return members;
      wait.attempted();
      return firstMatch(this.members$, ({ length }) => length >= size, wait);
    });
  }

  async #read(reader: Reader): Promise<Member<T>[]> {
    const newest = new Map<string, { rank: bigint; data: T | undefined }>();
    for (const { name, data, stat } of (await this.#roster.read(reader)).entries) {
      const record = decodeRecord(`${this.#folder.path}/${name}`, data, MEMBER.family, isMember);
      const id = record.id as string;
      const rank = isDigits(record.joined) ? BigInt(record.joined) : stat.czxid;
      if (rank >= (newest.get(id)?.rank ?? 0n)) newest.set(id, { rank, data: record.data as T | undefined });
    }
    return [...newest.keys()].sort().map((id) => ({ id, data: newest.get(id)!.data }));
  }
}
