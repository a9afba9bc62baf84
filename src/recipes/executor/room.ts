/**
 * One object's submissions, which enter in the order of their calls although some must wait for room.
 *
 * Each makes one attempt, so that a known id is answered at once. Those that are turned away sleep, and one place in
 * the fleet's line stands for them all. At its head, as many of them try again as there is room for, in one write.
 * One with an id also wakes when someone else stores that job.
 */
import type { Subscription } from 'rxjs';
import { Wait } from '../../client/wait.js';
import { detached } from '../../core/context.js';
import { FOREVER } from '../../core/limits.js';
import type { Reader } from '../../core/reader.js';
import { noop } from '../../core/undo.js';
import { WAITER } from '../../format/contender-name.js';
import { jobPath, roomIn } from '../../format/executor.js';
import { watching } from '../../observables/watching.js';
import { WaitingLine } from '../../synchronizer/cell/waiting-line.js';
import { submit, type Submission } from './moves.js';
import type { Store } from './store.js';

const NOBODY_LEFT = Symbol('no submission waits');

interface Call {
  readonly wait: Wait;
  /** Its last attempt found no room, so no later call may enter. */
  isBlocked: boolean;
  /** While it sleeps: makes it try again, and gives that attempt. */
  wake?: (() => Promise<unknown>) | undefined;
}

export class Room {
  readonly #store: Store;
  /** In order. */
  readonly #calls = new Set<Call>();
  #sleepers = 0;
  /** The wait of the place in line. */
  #queueing: Wait | undefined;

  constructor(store: Store) {
    this.#store = store;
  }

  /** Gives the serial of the job with that id. */
  async enter(submission: Submission, wait: Wait): Promise<number> {
    const call: Call = { wait, isBlocked: false };
    const attempt = (): Promise<number | undefined> =>
      this.#store.update((tx) => {
        const serial = submit(tx, submission, !this.#isBehindBlocked(call));
        call.isBlocked = serial === undefined;
        return serial;
      }, wait);
    this.#calls.add(call);
    let twin: Subscription | undefined;
    try {
      let serial = await attempt();
      if (serial === undefined && !submission.isUnique) twin = this.#watchForTwin(call, submission.key);
      while (serial === undefined) serial = await this.#whenWoken(call, attempt, wait);
      return serial;
    } finally {
      twin?.unsubscribe();
      this.#calls.delete(call);
      if (this.#calls.size === 0) this.#queueing?.leave(NOBODY_LEFT);
    }
  }

  #watchForTwin(call: Call, key: string): Subscription {
    const { cell, site } = this.#store;
    const look = async (watcher: Reader): Promise<void> => {
      const { folder } = await cell.attach(call.wait);
      if (await watcher.read('exists', jobPath(folder, key))) await call.wake?.();
    };
    return watching(site.runtime, look).subscribe({ error: (error: unknown) => call.wait.leave(error) });
  }

  #isBehindBlocked(call: Call): boolean {
    for (const each of this.#calls) {
      if (each === call) break;
      if (each.isBlocked) return true;
    }
    return false;
  }

  async #whenWoken<R>(call: Call, attempt: () => Promise<R>, wait: Wait): Promise<R> {
    wait.park((stop) => stop.throwIfCancelled());
    let stopListening = noop;
    const rise = (): void => {
      stopListening();
      call.wake = undefined;
      this.#sleepers--;
    };
    this.#sleepers++;
    if (!this.#queueing) void detached(() => this.#queue());
    return new Promise((resolve, reject) => {
      stopListening = wait.onLeave((reason) => (rise(), reject(reason)));
      call.wake = () => (rise(), attempt().then(resolve, reject));
    });
  }

  async #queue(): Promise<void> {
    const { cell, site } = this.#store;
    while (this.#sleepers > 0) {
      const wait = (this.#queueing = new Wait(site, FOREVER));
      try {
        const incarnation = await cell.attach(wait);
        let room = 0;
        const hasRoom = async (_: unknown, reader: Reader): Promise<boolean> =>
          (room = roomIn((await incarnation.read(reader)).state)) > 0;
        const options = { name: 'submitters', family: WAITER.family, fair: true };
        await new WaitingLine(incarnation, options, hasRoom).update(WAITER, () => this.#wake(room), wait);
      } catch (error) {
        if (error !== NOBODY_LEFT) this.#failSleepers(error);
      }
      wait.finish();
    }
    this.#queueing = undefined;
  }

  async #wake(most: number): Promise<true> {
    const attempts: Promise<unknown>[] = [];
    for (const { wake } of this.#calls) {
      if (attempts.length >= most) break;
      if (wake) attempts.push(wake());
    }
    await Promise.all(attempts);
    return true;
  }

  #failSleepers(error: unknown): void {
    for (const call of this.#calls) if (call.wake) call.wait.leave(error);
  }
}
