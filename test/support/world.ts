/** One interface to a real server and to `MemoryEnsemble`, so that a suite runs unchanged on both. */
import { afterAll, afterEach, beforeAll, describe, expect, vi } from 'vitest';
import { connect, type Client, type ConnectOptions } from 'zookeeper-concurrent';
import { MemoryEnsemble } from 'zookeeper-concurrent/testing';
import { runtimeOf } from '../../src/client/runtime.js';
import { nextTurn } from '../../src/core/platform.js';
import { MemoryServer } from '../../src/testing/memory/server.js';
import { fourLetter, metric, nodeCount, watchCount } from './four-letter.js';
import { startProxy, type FaultProxy } from './proxy.js';
import { startServer, type LaunchOptions, type LocalServer } from './server.js';

/** For a client that a test means to expire: on a real server that takes a session timeout. */
export const SHORT_SESSION = { sessionTimeout: 1200 };

export abstract class World {
  readonly #clients: Client[] = [];
  #paths = 0;

  /** A path that no other test uses. */
  path(): string {
    return `/test/${++this.#paths}`;
  }

  /** A client that is closed after the test. Its session is long enough for no heartbeat to interfere. */
  async connect(options: ConnectOptions = {}, chroot = ''): Promise<Client> {
    const client = await this.open({ sessionTimeout: 60_000, ...options }, chroot);
    this.#clients.push(client);
    return client;
  }

  /** Clients named `c0`, `c1` and so on. */
  clients(count: number, options: ConnectOptions = {}): Promise<Client[]> {
    return Promise.all(Array.from({ length: count }, (_, i) => this.connect({ name: `c${i}`, ...options })));
  }

  /**
   * Whether every connected client has had all its answers and events, and has nothing more to send until a timer or
   * the test says so. It waits for a frame that a proxy is holding.
   */
  async isQuiet(): Promise<boolean> {
    const sessions = this.#clients
      .filter(({ state }) => state === 'connected')
      .map((client) => runtimeOf(client).session);
    const spies = sessions.map((session) => vi.spyOn(session, 'send'));
    // The first round is behind every request, and so the second is behind every event.
    for (let round = 0; round < 2; round++) {
      await Promise.all(sessions.map((session) => session.sendUnrooted({ op: 'sync', path: '/' })));
      await new Promise<void>((resolve) => nextTurn(resolve));
    }
    const isQuiet = spies.every(({ mock }) => mock.calls.length === 0);
    for (const spy of spies) spy.mockRestore();
    return isQuiet;
  }

  untilQuiet(): Promise<void> {
    return until(() => this.isQuiet());
  }

  /** Checks that the test has left no ephemeral node and no watch, although its clients are still open. */
  async finishTest(): Promise<void> {
    try {
      await expect.poll(() => this.leftovers(), { timeout: 5000 }).toEqual({ ephemerals: 0, watches: 0 });
    } finally {
      await Promise.all(this.#clients.splice(0).map((client) => client.close()));
    }
  }

  protected abstract open(options: ConnectOptions, chroot: string): Promise<Client>;
  abstract leftovers(): Promise<{ ephemerals: number; watches: number }>;
  abstract nodeCount(): Promise<number>;
  abstract partition(client: Client): void;
  abstract heal(client: Client): void;
  /** Resolves once the session has expired and the client has a new one. */
  abstract expire(client: Client): Promise<void>;

  protected async untilReplaced(client: Client, sessionId: bigint): Promise<void> {
    await until(() => client.state === 'connected' && runtimeOf(client).session.id !== sessionId);
  }
}

export class MemoryWorld extends World {
  readonly server = new MemoryServer();
  readonly ensemble = new MemoryEnsemble(this.server);

  protected open(options: ConnectOptions, chroot: string) {
    if (chroot) throw new Error('a MemoryEnsemble takes no chroot');
    return this.ensemble.connect(options);
  }

  async leftovers() {
    const ephemerals = this.server.paths().filter((path) => /\/_c_|\/receipt-|\.claim$/.test(path)).length;
    return { ephemerals, watches: this.server.watchCount() };
  }

  async nodeCount() {
    return this.server.nodeCount();
  }

  partition(client: Client) {
    this.ensemble.partition(client);
  }

  heal(client: Client) {
    this.ensemble.heal(client);
  }

  async expire(client: Client) {
    const { id } = runtimeOf(client).session;
    this.ensemble.expire(client);
    await this.untilReplaced(client, id);
  }
}

/** Each client has a proxy of its own. */
export class RealWorld extends World {
  server!: LocalServer;
  readonly #proxies = new Map<Client, FaultProxy>();

  proxyOf(client: Client): FaultProxy {
    return this.#proxies.get(client)!;
  }

  protected async open(options: ConnectOptions, chroot: string) {
    const proxy = await startProxy(this.server.connectString);
    const client = await connect(proxy.connectString + chroot, options);
    this.#proxies.set(client, proxy);
    return client;
  }

  override async finishTest() {
    try {
      await super.finishTest();
    } finally {
      await Promise.all([...this.#proxies.values()].map((proxy) => proxy.stop()));
      this.#proxies.clear();
    }
  }

  async leftovers() {
    const { connectString } = this.server;
    return {
      ephemerals: await metric(connectString, 'zk_ephemerals_count'),
      watches: await watchCount(connectString),
    };
  }

  nodeCount() {
    return nodeCount(this.server.connectString);
  }

  partition(client: Client) {
    this.proxyOf(client).refuse();
    this.proxyOf(client).cut();
  }

  heal(client: Client) {
    this.proxyOf(client).accept();
  }

  async expire(client: Client) {
    const { id } = runtimeOf(client).session;
    this.partition(client);
    const sessions = async () =>
      (await fourLetter(this.server.connectString, 'dump')).split('Connections dump')[0]!;
    await until(async () => !(await sessions()).includes(`0x${id.toString(16)}`));
    this.heal(client);
    await this.untilReplaced(client, id);
  }
}

/** Waits for a condition that nothing announces. */
export async function until(condition: () => unknown, timeoutMs = 20_000): Promise<void> {
  const deadline = performance.now() + timeoutMs;
  while (!(await condition())) {
    if (performance.now() > deadline) throw new Error(`timed out waiting for ${String(condition)}`);
    await new Promise((resolve) => setTimeout(resolve, 3));
  }
}

/** Starts a real server for the enclosing suite. */
export function useRealWorld(options?: LaunchOptions): RealWorld {
  const world = new RealWorld();
  beforeAll(async () => void (world.server = await startServer(options)));
  afterEach(() => world.finishTest());
  afterAll(() => world.server.stop());
  return world;
}

export function useMemoryWorld(): MemoryWorld {
  const world = new MemoryWorld();
  afterEach(() => world.finishTest());
  return world;
}

export function onBothEnsembles(suite: (world: World) => void): void {
  describe('on ZooKeeper', () => suite(useRealWorld()));
  describe('in memory', () => suite(useMemoryWorld()));
}
