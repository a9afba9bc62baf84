import { rm } from 'node:fs/promises';
import { findLocalInstall } from '../../src/testing/local-install.js';
import { LocalServer, type LaunchOptions } from '../../src/testing/local-server.js';

export type { LaunchOptions, LocalServer };

/** A real server for one test file, which may `kill()` and `restart()` it. End it with `stop()`. */
export function startServer(options?: LaunchOptions): Promise<LocalServer> {
  const install = findLocalInstall();
  if (!install) {
    throw new Error(
      'This test kills or configures its server, so it needs a local ZooKeeper: ' +
        'run `sudo apt-get install zookeeper` or `brew install zookeeper`, or set ZOOKEEPER_HOME',
    );
  }
  return LocalServer.launch(install, options);
}

/** Brings a server back on the same port with all its data gone. */
export async function wipe(server: LocalServer): Promise<void> {
  await server.kill();
  await rm(server.dataDir, { recursive: true });
  await server.restart();
}
