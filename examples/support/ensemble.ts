/** Where the examples run. An application needs none of this: it calls `connect('zk1:2181,zk2:2181')`. */
import { randomUUID } from 'node:crypto';
import { connect, ZooKeeperError, type Client, type ConnectOptions } from 'zookeeper-concurrent';
import { MemoryEnsemble, startZooKeeper } from 'zookeeper-concurrent/testing';
import { Child, type ChildOptions } from './child.js';
import { Cleanups } from './cleanups.js';

/** The name of the client that makes and removes a run's chroot. */
export const JANITOR = 'janitor';

/** Disposing of it closes its clients, ends its processes and removes its znodes. */
export abstract class Ensemble extends Cleanups {
  abstract readonly description: string;

  /** A client with a session of its own, as a separate process would have. */
  async connect(name: string, options?: ConnectOptions): Promise<Client> {
    const client = await this.open({ name, ...options });
    this.defer(() => client.close());
    return client;
  }

  protected abstract open(options: ConnectOptions): Promise<Client>;
}

export class EmbeddedEnsemble extends Ensemble {
  readonly description = 'the embedded ensemble, inside this process';
  readonly memory = new MemoryEnsemble();

  protected open(options: ConnectOptions): Promise<Client> {
    return this.memory.connect(options);
  }
}

export class RealEnsemble extends Ensemble {
  private constructor(
    readonly description: string,
    readonly connectString: string,
  ) {
    super();
  }

  /** The ensemble named in ZOOKEEPER_CONNECT, else a throwaway server. */
  static open(): Promise<RealEnsemble> {
    const named = process.env.ZOOKEEPER_CONNECT;
    return named ? RealEnsemble.#borrow(named) : RealEnsemble.#launch();
  }

  static async #launch(): Promise<RealEnsemble> {
    const server = await startZooKeeper();
    const description = `a real ZooKeeper, started on ${server.connectString}`;
    const ensemble = new RealEnsemble(description, server.connectString);
    ensemble.defer(() => server.stop());
    return ensemble;
  }

  /** Works under a chroot of its own, so that runs meet neither each other nor the ensemble's data. */
  static async #borrow(named: string): Promise<RealEnsemble> {
    const zk = await connect(named, { name: JANITOR });
    const root = `/example-${randomUUID()}`;
    const description = `the ensemble in ZOOKEEPER_CONNECT, ${named}`;
    const ensemble = new RealEnsemble(description, named.trim().replace(/\/$/, '') + root);
    ensemble.defer(() => deleteTree(zk, root).finally(() => zk.close()));
    await zk.create(root).catch(async (error: unknown) => {
      await zk.close();
      throw error;
    });
    return ensemble;
  }

  /** Runs a script as a process of its own, with ZOOKEEPER_CONNECT and NAME in its environment. */
  spawn(name: string, script: URL, options?: ChildOptions): Child {
    const env = { ZOOKEEPER_CONNECT: this.connectString, ...options?.env };
    const child = new Child(name, script, { ...options, env });
    this.defer(() => child.kill('SIGKILL'));
    return child;
  }

  protected open(options: ConnectOptions): Promise<Client> {
    return connect(this.connectString, options);
  }
}

/** The ensemble named in ZOOKEEPER_CONNECT, else a throwaway server if `--real` was given, else the embedded one. */
export async function openEnsemble(): Promise<Ensemble> {
  const isReal = process.env.ZOOKEEPER_CONNECT || process.argv.includes('--real');
  return isReal ? RealEnsemble.open() : new EmbeddedEnsemble();
}

/** Whether `startZooKeeper()` found nothing to start. */
export function isUnavailable(error: unknown): error is Error {
  return error instanceof Error && 'code' in error && error.code === 'ZOOKEEPER_UNAVAILABLE';
}

async function deleteTree(zk: Client, path: string): Promise<void> {
  try {
    await Promise.all((await zk.getChildren(path)).map((name) => deleteTree(zk, `${path}/${name}`)));
    await zk.delete(path);
  } catch (error) {
    // The server removes ephemeral nodes and empty containers by itself, and may get there first.
    if (!(error instanceof ZooKeeperError && error.code === 'NO_NODE')) throw error;
  }
}
