/**
 * Each membership is an ephemeral node in the group's folder, whose record has the member's id and data.
 * Of the nodes with one id, the newest join counts. A node made again after an expiry keeps the rank of its
 * first, in `joined`, so that an old process cannot displace its replacement.
 */
import type { Observable } from 'rxjs';
import type { Client } from '../client/client.js';
import { siteOf } from '../client/site.js';
import { calling, querying, waiting } from '../client/wait.js';
import { checkInteger, checkName } from '../core/arguments.js';
import { ValueCodec } from '../core/codec.js';
import { optionLimits, type WaitOptions } from '../core/limits.js';
import type { Reader } from '../core/reader.js';
import { MEMBER } from '../format/contender-name.js';
import { decodeMember, joinedAfter } from '../format/members.js';
import { lockRule } from '../format/rules.js';
import { firstMatch } from '../observables/first-match.js';
import { follow } from '../observables/follow.js';
import { Line } from '../synchronizer/line/line.js';
import { Roster } from '../synchronizer/line/roster.js';
import { Presence } from './presence.js';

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

/** Who is alive, with their data. It leaves nothing in ZooKeeper while empty. */
export class Group<T = unknown> {
  /** The members, sorted by id: now, and after each change. A non-member may subscribe. */
  readonly members$: Observable<Member<T>[]>;
  readonly #line: Line;
  readonly #roster: Roster<unknown>;

  /** Does no I/O, and does not join. */
  constructor(client: Client, path: string);
  constructor(client: Client, path: string, options?: unknown) {
    const site = siteOf(client, path, this);
    if (options !== undefined)
      throw new TypeError("a Group takes no options, and no codec: its members' data is JSON");
    this.#line = new Line<unknown>(site, { family: MEMBER.family, rule: lockRule }, { fair: true });
    this.#roster = new Roster(this.#line);
    this.members$ = follow(site.runtime, `members ${site.path}`, (reader) => this.#read(reader));
  }

  /**
   * Joins until `leave()`, or until this process is gone, and joins again by itself after a session expiry.
   * An id is listed once, with the data of its newest join. `data` must be JSON.
   */
  async join(id: string, data?: T): Promise<Membership> {
    checkName('id', id);
    const json = new ValueCodec<T>();
    const copy = data === undefined ? undefined : json.decode(json.encode(data), this.#line.path);
    const presence = new Presence(this.#line, { id, data: copy });
    const leave = (): Promise<void> => presence.end();
    await calling(this.#line.site, (wait) => presence.start(wait));
    return { leave, [Symbol.asyncDispose]: leave };
  }

  /** The members, sorted by id. */
  getMembers(): Promise<Member<T>[]> {
    return querying(this.#line.site, (session) => this.#read(session));
  }

  /** Waits until there are at least `size` members, and gives them. Rejects with `TimeoutError` when the time runs out. */
  async awaitSize(size: number, options?: WaitOptions): Promise<Member<T>[]> {
    checkInteger('size', size, 0);
    return waiting(this.#line.site, optionLimits(options), async (wait) => {
      const members = await wait.query((session) => this.#read(session));
      if (members.length >= size) return members;
      return wait.park((stop) => firstMatch(this.members$, ({ length }) => length >= size, stop));
    });
  }

  async #read(reader: Reader): Promise<Member<T>[]> {
    const newest = new Map<string, ReturnType<typeof decodeMember>>();
    for (const node of (await this.#roster.read(reader)).nodes) {
      const member = decodeMember(`${this.#line.path}/${node.name}`, node);
      if (joinedAfter(member, newest.get(member.id) ?? member)) newest.set(member.id, member);
    }
    return [...newest.keys()].sort().map((id) => ({ id, data: newest.get(id)!.data as T | undefined }));
  }
}
