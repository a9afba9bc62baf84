import { ReentrantLock } from 'zookeeper-concurrent';
import { RealEnsemble, type EmbeddedEnsemble } from '../support/ensemble.js';

/** A client that takes a lock and never lets go. */
export interface Victim {
  /** Gives its fencing token. */
  lock(path: string): Promise<bigint>;
  /** Ends it with no goodbye to the ensemble, and says how. */
  crash(): string;
}

/** Short, so that the tour is. A server with the stock settings raises it to 4 s. */
const SESSION_TIMEOUT_MS = 2000;

export async function startVictim(ensemble: RealEnsemble | EmbeddedEnsemble, name: string): Promise<Victim> {
  return ensemble instanceof RealEnsemble ? inOwnProcess(ensemble, name) : inThisProcess(ensemble, name);
}

function inOwnProcess(ensemble: RealEnsemble, name: string): Victim {
  const env = { SESSION_TIMEOUT_MS: String(SESSION_TIMEOUT_MS) };
  const child = ensemble.spawn(name, new URL('holder.ts', import.meta.url), { env, quiet: true });
  return {
    async lock(path) {
      child.type(path);
      return BigInt((await child.printed('token ')).slice('token '.length));
    },
    crash() {
      void child.kill('SIGKILL');
      return `kill -9 ends ${name}'s process`;
    },
  };
}

async function inThisProcess(ensemble: EmbeddedEnsemble, name: string): Promise<Victim> {
  const zk = await ensemble.connect(name, { sessionTimeout: SESSION_TIMEOUT_MS });
  return {
    lock: async (path) => (await new ReentrantLock(zk, path).lock()).fencingToken,
    crash() {
      ensemble.memory.partition(zk);
      return `${name} is cut off for good`;
    },
  };
}
