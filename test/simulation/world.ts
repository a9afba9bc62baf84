/** What the episodes of one run share. */
import type { VirtualTime } from '../../src/testing/explore/virtual-time.js';
import type { Actor } from '../history/actor.js';
import type { Fleet } from './fleet.js';
import { OUTSIDER, type ServerView } from './server-view.js';

/** Enough for nested containers to be reaped, on the slowest network. */
const REAPING_MS = 100;

export class World {
  readonly #paths: string[] = [];
  readonly #audits: ((auditor: Actor) => Promise<void>)[] = [];
  #outsider: Promise<Actor> | undefined;

  constructor(
    readonly server: ServerView,
    private readonly fleet: Fleet,
    private readonly time: VirtualTime,
    private readonly maxEpisodes: number,
  ) {}

  /** Gives a path for one more episode, or `undefined` if there have been enough. */
  newPath(name: string): string | undefined {
    if (this.#paths.length === this.maxEpisodes) return undefined;
    this.#paths.push(`/${name}-${this.#paths.length}`);
    return this.#paths.at(-1);
  }

  /** The clients that are open now. Any of them may be closed, or crash, at any moment. */
  actors(): Promise<Actor[]> {
    return this.fleet.seated();
  }

  outsider(): Promise<Actor> {
    return (this.#outsider ??= this.fleet.open(true, OUTSIDER));
  }

  /** A client that belongs to the episode, which must close it. */
  guest(): Promise<Actor> {
    return this.fleet.open(false);
  }

  sleep(ms: number): Promise<void> {
    return new Promise((resolve) => this.time.shortly(ms, resolve));
  }

  until(condition: () => boolean): Promise<void> {
    return this.time.until(condition);
  }

  partition(actor: Actor, lengthMs: number): void {
    actor.record({ kind: 'fault', what: `partition (${lengthMs} ms)` });
    this.fleet.cutOff(actor, 'partition', lengthMs);
  }

  /** Another client takes its place. */
  end(actor: Actor, how: 'close' | 'crash'): void {
    actor.record({ kind: 'fault', what: how });
    this.fleet.end(actor, how);
  }

  /** Leaves something to be done once the faults are over and everyone is idle. */
  atTheEnd(audit: (auditor: Actor) => Promise<void>): void {
    this.#audits.push(audit);
  }

  /** An episode ends by destroying whatever it has stored, so nothing may be left of any of its `lives`. */
  async audit(auditor: Actor, lives: Iterable<string>): Promise<void> {
    for (const audit of this.#audits) await audit(auditor);
    await this.sleep(REAPING_MS);
    for (const life of lives) {
      const path = this.#paths.find((each) => life.startsWith(each));
      if (!path) continue;
      await auditor.call(life, { op: 'other', what: 'audit' }, async () => {
        // No client can call back a request, and a first use that lands after `destroy()` makes the primitive anew.
        if (this.server.hasStraggler(path)) return;
        const left = (await auditor.client.exists(path)) && (await auditor.client.getChildren(path));
        auditor.insist(!left, 'leftovers', `${path} outlived its episode, with ${JSON.stringify(left)}`);
      });
    }
  }
}
