import { SessionEnded } from '../client/replies.js';
import type { Session } from '../client/session.js';
import type { Wait } from '../client/wait.js';
import { withWatcher } from '../client/watcher.js';
import { Cancellation } from '../core/cancellation.js';
import { detached } from '../core/context.js';
import { warn } from '../core/diagnostics.js';
import { noop } from '../core/undo.js';
import { MEMBER } from '../format/contender-name.js';
import type { Rank } from '../format/members.js';
import { Entry } from '../synchronizer/line/entry.js';
import type { Line } from '../synchronizer/line/line.js';

const RETRY_MS = { first: 100, longest: 10_000 };

/** Keeps one member's node in a line until told to stop, making it again whenever it goes. */
export class Presence {
  readonly #line: Line;
  readonly #fields: object;
  readonly #stop = new Cancellation();
  #done: Promise<void> = Promise.resolve();
  /** That of the first node, which later ones record. */
  #rank: Rank | undefined;
  #failures = 0;

  constructor(line: Line, fields: object) {
    this.#line = line;
    this.#fields = fields;
  }

  /** Resolves once the first node is there. If the caller leaves, there will be none. */
  async start(wait: Wait): Promise<void> {
    const stopListening = wait.onLeave((reason) => this.#stop.cancel(reason));
    const present = new Promise<void>((resolve, reject) => {
      this.#done = detached(() => this.#stay(resolve)).catch(reject);
    });
    await wait.acquire(present, () => this.#done).finally(stopListening);
  }

  end(): Promise<void> {
    this.#stop.cancel();
    return this.#line.site.runtime.session.link.bound(this.#done);
  }

  async #stay(onPresent: () => void): Promise<void> {
    const { runtime, path } = this.#line.site;
    for (;;) {
      try {
        await runtime.acrossSessions((session) => this.#keep(session, onPresent), this.#stop);
      } catch (error) {
        if (!this.#rank || this.#stop.cancelled || runtime.ended.cancelled) throw error;
        if (this.#failures === 0)
          warn('REJOIN_FAILED', `${path}: could not join again, and keeps trying: ${String(error)}`);
        const pause = runtime.platform.sleep(
          Math.min(RETRY_MS.first * 2 ** this.#failures++, RETRY_MS.longest),
          this.#stop,
        );
        const stopListening = runtime.ended.onCancel((reason) => this.#stop.cancel(reason));
        await pause.then(stopListening, noop);
      }
    }
  }

  /** Returns when someone has deleted the node. */
  async #keep(session: Session, onPresent: () => void): Promise<void> {
    const entry = new Entry(this.#line, session, MEMBER);
    try {
      await entry.join(this.#stop, entry.creation({ ...this.#fields, ...this.#rank }));
      // The listing refuses a path that belongs to another primitive.
      await this.#line.view(session);
      if (session.ended.cancelled) throw new SessionEnded();
      this.#rank ??= { joined: String(entry.stat.czxid), joinedAt: entry.stat.ctime };
      this.#failures = 0;
      onPresent();
      await withWatcher(session, async (watcher) => {
        while (await watcher.readIfPresent('getData', entry.path)) await watcher.next(this.#stop);
      });
    } finally {
      await entry.discard();
    }
  }
}
