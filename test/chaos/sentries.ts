/**
 * Two clients for each server, which know no other. The sentry keeps a lock of its own, its post, until it loses it,
 * and the rival waits for the other servers' posts. So whichever server a fault strikes, a hold is at stake there.
 *
 * A sentry at its post watches nothing. A client with watches never finishes its handshake with a deposed leader,
 * since restoring them waits behind its unanswered heartbeat.
 */
import { connect, ReentrantLock } from 'zookeeper-concurrent';
import { Actor, type Setting, type Witness } from '../history/actor.js';
import { EXCLUSIVE } from '../history/hold-workloads.js';
import type { Ensemble } from './ensemble.js';
import { eventually } from './eventually.js';

const BETWEEN_VISITS_MS = 100;

export class Sentries implements AsyncDisposable {
  readonly #actors: Actor[] = [];
  readonly #rounds: Promise<void>[] = [];
  readonly #vacant = new Set<string>();
  #isOver = false;

  static async post(ensemble: Ensemble, setting: Setting): Promise<Sentries> {
    const sentries = new Sentries();
    const posts = ensemble.servers.map((_, i) => `/post-${i + 1}`);
    for (const [i, { connectString }] of ensemble.servers.entries()) {
      const sentry = await sentries.#open(`sentry${i + 1}`, connectString, setting);
      const rival = await sentries.#open(`rival${i + 1}`, connectString, setting);
      sentries.#keep(sentry, posts[i]!);
      for (const post of posts.toSpliced(i, 1)) sentries.#visit(rival, post, async () => undefined);
    }
    return sentries;
  }

  async untilAtPosts(): Promise<void> {
    await eventually('each sentry to be at its post', () => this.#vacant.size === 0);
  }

  /** Each makes one last visit, which shows that the posts can still be had. */
  async standDown(): Promise<void> {
    this.#isOver = true;
    await Promise.all(this.#rounds);
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await Promise.all([this.standDown(), ...this.#actors.map(({ client }) => client.close())]);
  }

  async #open(name: string, connectString: string, setting: Setting): Promise<Actor> {
    const client = await connect(connectString, { name, sessionTimeout: setting.sessionTimeout });
    const actor = new Actor(name, client, setting, false);
    this.#actors.push(actor);
    return actor;
  }

  #keep(sentry: Actor, post: string): void {
    this.#vacant.add(post);
    this.#visit(sentry, post, async (witness) => {
      this.#vacant.delete(post);
      await witness.stayUntil(() => this.#isOver);
      this.#vacant.add(post);
    });
  }

  #visit(actor: Actor, post: string, stay: (witness: Witness) => Promise<void>): void {
    const lock = new ReentrantLock(actor.client, post);
    const once = () =>
      actor.call(post, { op: 'acquire', wanted: EXCLUSIVE }, (call) =>
        lock.withLock((hold) => call.holding(hold, EXCLUSIVE, stay)),
      );
    const again = async () => {
      for (; !this.#isOver; await actor.setting.sleep(BETWEEN_VISITS_MS)) await once();
      await once();
    };
    this.#rounds.push(again());
  }
}
