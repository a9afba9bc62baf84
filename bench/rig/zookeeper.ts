import { askFourLetter } from '../../src/testing/four-letter.js';
import { freePort } from '../../src/testing/free-port.js';
import { findLocalInstall } from '../../src/testing/local-install.js';
import { LocalServer, type LaunchOptions } from '../../src/testing/local-server.js';
import { missing } from './programs.js';

export interface Counters {
  readonly requests: number;
  /** Transactions in the log: a `multi` is one, and so is a write that is refused. */
  readonly writes: number;
}

/** A server with ZooKeeper's production defaults in place of those that suit tests. */
export function launchZooKeeper({ config, ...member }: LaunchOptions = {}): Promise<LocalServer> {
  const install = findLocalInstall();
  if (!install) throw missing('ZooKeeper and Java');
  return LocalServer.launch(install, {
    ...member,
    jvmFlags: ['-Xmx1000m'],
    config: { forceSync: 'yes', tickTime: 2000, minSessionTimeout: 4000, preAllocSize: 65_536, ...config },
    // The reaper's deletions would be counted against whichever run they fell in.
    properties: { 'znode.container.checkIntervalMs': 2 ** 31 - 1 },
  });
}

/** Three such servers, which reach each other directly. Gives the followers first, and each to `own` as it starts. */
export async function launchEnsemble(own: (server: LocalServer) => LocalServer): Promise<LocalServer[]> {
  const distinct = new Set<number>();
  while (distinct.size < 9) distinct.add(await freePort());
  const ports = [...distinct];
  const members = [1, 2, 3].map((myId) => ({ myId, port: ports.pop()!, peer: ports.splice(0, 2).join(':') }));
  const peers = Object.fromEntries(members.map(({ myId, peer }) => [`server.${myId}`, `127.0.0.1:${peer}`]));
  const config = { initLimit: 10, syncLimit: 5, ...peers };
  const servers: LocalServer[] = [];
  for (const { myId, port } of members) servers.push(own(await launchZooKeeper({ myId, port, config })));
  await Promise.all(servers.map((server) => server.untilServing()));
  const modes = await Promise.all(servers.map((server) => statusField(server, 'srvr', 'Mode')));
  const leader = modes.flat().indexOf('leader');
  if (leader < 0) throw new Error(`The ensemble has no leader, but ${modes.join(', ')}`);
  return [...servers.toSpliced(leader, 1), servers[leader]!];
}

export async function statusField(server: LocalServer, word: string, ...names: string[]): Promise<string[]> {
  const text = await askFourLetter(server.port, word, 30_000);
  return names.map((name) => {
    const value = new RegExp(`^${name}:?\\s+(\\S+)`, 'm').exec(text)?.[1];
    if (value === undefined) throw new Error(`The answer to "${word}" has no ${name}: ${text.slice(0, 500)}`);
    return value;
  });
}

/** Starts counting, and gives a function that tells what the servers have done since. */
export async function startCounting(servers: readonly LocalServer[]): Promise<() => Promise<Counters>> {
  const read = async (): Promise<Counters> => {
    const fields = await Promise.all(
      servers.map((server) => statusField(server, 'srvr', 'Received', 'Zxid')),
    );
    return {
      requests: fields.reduce((sum, [received]) => sum + Number(received), 0),
      writes: Math.max(...fields.map(([, zxid]) => Number(zxid))),
    };
  };
  const before = await read();
  return async () => {
    const after = await read();
    // The second "srvr" counts itself.
    return {
      requests: after.requests - before.requests - servers.length,
      writes: after.writes - before.writes,
    };
  };
}
