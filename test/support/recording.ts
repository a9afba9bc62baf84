import type { Observable } from 'rxjs';
import type { Client } from 'zookeeper-concurrent';
import { until, type World } from './world.js';

/** All that one subscriber has been told. `using` unsubscribes. */
export class Recording<T> implements Disposable {
  readonly values: T[] = [];
  error: unknown;
  completed = false;
  readonly stop: () => void;

  constructor(stream: Observable<T>) {
    const subscription = stream.subscribe({
      next: (value) => this.values.push(value),
      error: (error) => (this.error = error),
      complete: () => (this.completed = true),
    });
    this.stop = () => subscription.unsubscribe();
  }

  /** For `expect.poll`. It throws the stream's error, so that a failure says why the values stopped. */
  readonly latest = (): T | undefined => {
    if (this.error) throw this.error;
    return this.values.at(-1);
  };

  started(): Promise<void> {
    return until(() => this.latest() !== undefined);
  }

  [Symbol.dispose](): void {
    this.stop();
  }
}

export const record = <T>(stream: Observable<T>) => new Recording(stream);

/** Only those of clients at rest count: a call on its way to a wait sets other watches, as it finds its cell. */
export const untilWatches = (world: World, count: number) =>
  until(async () => (await world.isQuiet()) && (await world.leftovers()).watches === count);

export const untilWatching = (world: World) =>
  until(async () => (await world.isQuiet()) && (await world.leftovers()).watches > 0);

/** Cuts a client off, runs `meanwhile`, and waits until the client is back. */
export async function duringCut(world: World, client: Client, meanwhile?: () => Promise<unknown>) {
  world.partition(client);
  await until(() => client.state !== 'connected');
  await meanwhile?.();
  world.heal(client);
  await until(() => client.state === 'connected');
}

/** Like `duringCut`, but the client comes back with a new session. */
export async function duringExpiry(world: World, client: Client, meanwhile: () => Promise<unknown>) {
  world.partition(client);
  await until(() => client.state !== 'connected');
  await meanwhile();
  const expired = world.expire(client);
  if (!('proxyOf' in world)) world.heal(client);
  await expired;
}

export const upTo = (length: number) => Array.from({ length }, (_, i) => i);

/** Two identities, the first of which makes nodes that only it may read. */
export const ownerAndStranger = (world: World) =>
  Promise.all([
    world.connect({ auth: { scheme: 'digest', credentials: 'owner:secret' } }),
    world.connect({ auth: { scheme: 'digest', credentials: 'stranger:secret' } }),
  ]);
