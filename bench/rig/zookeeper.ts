import { askFourLetter } from '../../src/testing/four-letter.js';
import { findLocalInstall } from '../../src/testing/local-install.js';
import { LocalServer } from '../../src/testing/local-server.js';
import { missing } from './programs.js';

export interface Counters {
  readonly requests: number;
  /** Transactions in the log: a `multi` is one, and so is a write that is refused. */
  readonly writes: number;
}

/** A server with ZooKeeper's production defaults in place of those that suit tests. */
export function launchZooKeeper(): Promise<LocalServer> {
  const install = findLocalInstall();
  if (!install) throw missing('ZooKeeper and Java');
  return LocalServer.launch(install, {
    jvmFlags: ['-Xmx1000m'],
    config: { forceSync: 'yes', tickTime: 2000, minSessionTimeout: 4000, preAllocSize: 65_536 },
    // The reaper's deletions would be counted against whichever run they fell in.
    properties: { 'znode.container.checkIntervalMs': 2 ** 31 - 1 },
  });
}

export async function statusField(server: LocalServer, word: string, ...names: string[]): Promise<string[]> {
  const text = await askFourLetter(server.port, word, 30_000);
  return names.map((name) => {
    const value = new RegExp(`^${name}:?\\s+(\\S+)`, 'm').exec(text)?.[1];
    if (value === undefined) throw new Error(`The answer to "${word}" has no ${name}: ${text.slice(0, 500)}`);
    return value;
  });
}

/** Starts counting, and gives a function that tells what the server has done since. */
export async function startCounting(server: LocalServer): Promise<() => Promise<Counters>> {
  const read = async (): Promise<Counters> => {
    const [received, zxid] = await statusField(server, 'srvr', 'Received', 'Zxid');
    return { requests: Number(received), writes: Number(zxid) };
  };
  const before = await read();
  return async () => {
    const after = await read();
    // The second "srvr" counts itself.
    return { requests: after.requests - before.requests - 1, writes: after.writes - before.writes };
  };
}
