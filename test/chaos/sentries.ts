/**
 * A client for each server, which knows no other. It keeps a lock of its own, its post, until it loses it, while the
 * others wait for that lock. So whichever server a fault strikes, a hold is at stake there and a rival is ready.
 */
import { connect, ReentrantLock } from 'zookeeper-concurrent';
import { Actor, type Setting } from '../history/actor.js';
import { EXCLUSIVE } from '../history/hold-workloads.js';
import type { Ensemble } from './ensemble.js';
import { eventually } from './eventually.js';

const BETWEEN_VISITS_MS = 100;

export class Sentries implements AsyncDisposable {
  readonly #actors: Actor[] = [];
  readonly #rounds: Promise<void>[] = [];
  readonly #atPost = new Set<Actor>();
  #isOver = false;

  static async post(ensemble: Ensemble, setting: Setting): Promise<Sentries> {
    const sentries = new Sentries();
    for (const [i, { connectString }] of ensemble.servers.entries()) {
      const name = `sentry${i + 1}`;
      const client = await connect(connectString, { name, sessionTimeout: setting.sessionTimeout });
      sentries.#actors.push(new Actor(name, client, setting, false));
    }
    for (const actor of sentries.#actors)
      for (const owner of sentries.#actors) sentries.#rounds.push(sentries.#contend(actor, owner));
    return sentries;
  }

  async untilAtPosts(): Promise<void> {
    await eventually('each sentry to be at its post', () => this.#atPost.size === this.#actors.length);
  }

  async standDown(): Promise<void> {
    this.#isOver = true;
    await Promise.all(this.#rounds);
    for (const actor of this.#actors) await this.#visit(actor, actor);
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.#isOver = true;
    await Promise.all(this.#actors.map(({ client }) => client.close()));
    await Promise.all(this.#rounds);
  }

  async #contend(actor: Actor, owner: Actor): Promise<void> {
    while (!this.#isOver) {
      await this.#visit(actor, owner);
      await actor.setting.sleep(BETWEEN_VISITS_MS);
    }
  }

  #visit(actor: Actor, owner: Actor): Promise<unknown> {
    const path = `/post-of-${owner.name}`;
    return actor.call(path, { op: 'acquire', wanted: EXCLUSIVE }, (call) =>
      new ReentrantLock(actor.client, path).withLock((hold) =>
        call.holding(hold, EXCLUSIVE, async (witness) => {
          if (actor !== owner) return;
          this.#atPost.add(actor);
          await witness.stayUntil(() => this.#isOver);
          this.#atPost.delete(actor);
        }),
      ),
    );
  }
}
