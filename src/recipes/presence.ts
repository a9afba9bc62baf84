import { lookingOut } from '../client/lookout.js';
import type { Session } from '../client/session.js';
import type { Wait } from '../client/wait.js';
import { Cancellation } from '../core/cancellation.js';
import type { Claim } from '../format/contender-name.js';
import { warn } from '../core/diagnostics.js';
import type { Folder } from '../synchronizer/line/folder.js';

/** Keeps one node in a folder until told to stop, making it again whenever it goes. */
export class Presence {
  readonly #folder: Folder;
  readonly #claim: Claim;
  readonly #fields: object;
  readonly #stop = new Cancellation();
  #done: Promise<void> = Promise.resolve();
  /** The transaction that made the first node, which later ones record. */
  #joined: string | undefined;

  constructor(folder: Folder, claim: Claim, fields: object) {
    this.#folder = folder;
    this.#claim = claim;
    this.#fields = fields;
  }

  /** Resolves once the first node is there. If the caller gives up, there will be none. */
  async start(wait: Wait): Promise<void> {
    const { runtime, path } = this.#folder;
    const present = new Promise<void>((resolve, reject) => {
      this.#done = runtime
        .acrossSessions((session) => this.#keep(session, resolve), this.#stop)
        .catch((error: unknown) => {
          if (this.#joined === undefined) reject(error);
          else if (!this.#stop.cancelled && !runtime.ended.cancelled)
            warn('REJOIN_FAILED', `${path}: could not join again: ${String(error)}`);
        });
    });
    await wait.race(present).catch((error: unknown) => {
      this.#stop.cancel();
      throw error;
    });
  }

  end(): Promise<void> {
    this.#stop.cancel();
    return this.#folder.runtime.session.link.bound(this.#done);
  }

  async #keep(session: Session, onPresent: () => void): Promise<never> {
    for (;;) {
      this.#stop.throwIfCancelled();
      const node = this.#folder.node(session);
      try {
        await this.#folder.join(node, this.#claim, { ...this.#fields, joined: this.#joined });
        // The listing refuses a path that belongs to another primitive.
        await this.#folder.view(session);
        this.#joined ??= String(node.czxid);
        onPresent();
        await lookingOut(session, async (lookout) => {
          while (await lookout.readIfPresent('getData', node.path)) await lookout.next(this.#stop);
        });
      } finally {
        await node.discard();
      }
    }
  }
}
