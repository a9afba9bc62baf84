import { errorOf, failed, isLinkFailure, SessionEnded, valueOf, type Answer } from '../../client/replies.js';
import type { Session } from '../../client/session.js';
import { creation, deletion, presence } from '../../client/tree.js';
import type { Site } from '../../client/wait.js';
import type { Cancellation } from '../../core/cancellation.js';
import type { Write } from '../../core/connection.js';
import { namePrefix, parseContender, type Claim } from '../../format/contender-name.js';
import { nameOf } from '../../core/paths.js';
import { noop } from '../../core/timers.js';
import { ANY_VERSION } from '../../core/znode.js';

/**
 * One ephemeral node of ours in a folder. Whatever replies are lost, there is at most one, and once it is
 * removed there is none: its name carries an id by which it can be found.
 */
export class OwnNode {
  readonly session: Session;
  readonly id: string;
  /** Empty while there is no node. */
  path = '';
  czxid = 0n;
  /** A create went unanswered, and it has not been settled whether the node exists. */
  inDoubt = false;

  readonly #site: Site;
  readonly #folder: string;
  /** The last change to the node. Changes go one at a time, since each needs the name that the last one left. */
  #changing: Promise<unknown> | undefined;

  constructor(site: Site, session: Session, folder: string, id: string = crypto.randomUUID()) {
    this.#site = site;
    this.session = session;
    this.#folder = folder;
    this.id = id;
  }

  get name(): string {
    return nameOf(this.path);
  }

  /**
   * Joins the end of the line. The first request is sent before this returns, so that the caller's next
   * one travels with it. `makeFolder` is called when the folder is missing.
   * After `stop`, a request that came to nothing is not repeated.
   */
  async create(
    claim: Claim,
    data: Buffer,
    makeFolder: () => Promise<void>,
    stop?: Cancellation,
  ): Promise<void> {
    const { session } = this;
    const request = creation(this.#site.runtime, this.#pathFor(claim, ''), 'ephemeralSequential', data);
    for (;;) {
      stop?.throwIfCancelled();
      const reply = await session.send(request);
      if (reply.ok) return this.#adopt(reply.value.path, reply.value.stat.czxid);
      if (reply.code === 'NO_NODE') {
        await makeFolder();
        continue;
      }
      if (!isLinkFailure(reply)) throw errorOf(reply, this.#site.path);
      session.reportRetry('create', this.#folder, reply.code);
      if (reply.code === 'CONNECTION_LOSS' && (await this.#recover())) return;
      if (!(await session.untilConnected())) throw new SessionEnded();
    }
  }

  /** Takes the same place as `holder`, in one step with a check that it is still there. Gives false if not. */
  async createBeside(holder: OwnNode, claim: Claim, data: Buffer): Promise<boolean> {
    const path = this.#pathFor(claim, holder.#suffix());
    // Adopted first: should the check fail on a repeat, an earlier copy may still have left the node.
    this.#adopt(path, holder.czxid);
    const writes = [presence(holder.path), creation(this.#site.runtime, path, 'ephemeral', data)];
    const reply = await this.session.request({ op: 'multi', writes });
    if (failed(reply, 'NO_NODE')) return false;
    if (!failed(reply, 'NODE_EXISTS')) valueOf(reply, this.#site.path);
    return true;
  }

  /** Swaps the node for one with another claim and the same place, marked. Gives false if it had been deleted. */
  replace(claim: Claim, data: Buffer): Promise<boolean> {
    return this.#inTurn(async () => {
      const path = this.#pathFor(claim, this.#suffix());
      const writes: Write[] = [
        deletion(this.path),
        creation(this.#site.runtime, path, 'ephemeral', data),
        { op: 'setData', path, data, version: ANY_VERSION },
      ];
      const reply = await this.session.request({ op: 'multi', writes });
      const wasThere = this.#wasThere(reply);
      this.path = path;
      return wasThere;
    });
  }

  /** Deletes the node, until that succeeds or the session ends. Gives false if someone else had deleted it. */
  remove(): Promise<boolean> {
    return this.#inTurn(async () => {
      if (!this.path) return true;
      const reply = await this.session.request(deletion(this.path));
      try {
        const wasThere = this.#wasThere(reply);
        this.path = '';
        this.session.ownNodes--;
        return wasThere;
      } catch (refused) {
        // The node blocks everyone behind it.
        this.session.retryLater(() => this.discard());
        throw refused;
      }
    });
  }

  /** Removes a node that holds nothing. Nobody is left to hear of a refusal, and `remove` keeps trying. */
  discard(): Promise<void> {
    return this.remove().then(noop, noop);
  }

  async #recover(): Promise<boolean> {
    this.inDoubt = true;
    await this.session.fence();
    const names = (await this.session.read('getChildren', this.#folder))?.children ?? [];
    for (const name of names.filter((each) => each.startsWith(namePrefix(this.id)))) {
      const path = `${this.#folder}/${name}`;
      const stat = await this.session.read('exists', path);
      if (stat?.ephemeralOwner === this.session.id) this.#adopt(path, stat.czxid);
    }
    this.inDoubt = false;
    return this.path !== '';
  }

  #adopt(path: string, czxid: bigint): void {
    this.path = path;
    this.czxid = czxid;
    this.session.ownNodes++;
  }

  #wasThere(reply: Answer<unknown>): boolean {
    if (reply.ok || reply.code === 'SESSION_ENDED') return true;
    if (reply.code === 'NO_NODE') return reply.resent === true;
    throw errorOf(reply, this.#site.path);
  }

  #inTurn<T>(change: () => Promise<T>): Promise<T> {
    const changed = this.#changing?.then(change, change) ?? change();
    this.#changing = changed;
    return changed;
  }

  #suffix(): string {
    return parseContender(this.name)!.suffix;
  }

  #pathFor(claim: Claim, suffix: string): string {
    return `${this.#folder}/${namePrefix(this.id)}${claim.marker}${suffix}`;
  }
}
