import { containerObstacle, startContainer } from './container.js';
import { findLocalInstall } from './local-install.js';
import { LocalServer } from './local-server.js';

/** A real, throwaway ZooKeeper server. `await using` stops it. */
export interface ZooKeeperServer extends AsyncDisposable {
  /** What to pass to `connect`: `127.0.0.1:<port>`, or the host of a Docker engine that is elsewhere. */
  readonly connectString: string;
  /** Ends the server and removes its data. Calling it again does no harm. */
  stop(): Promise<void>;
}

/**
 * Starts a real, empty ZooKeeper on a free loopback port, and resolves once it serves.
 *
 * - Source: the release in `ZOOKEEPER_HOME`, else Debian's or Homebrew's package, else the official Docker
 *   image through the optional `testcontainers` package. It never installs anything. A Docker engine that is
 *   not on this machine's loopback publishes the port on all its interfaces.
 * - Settings: made for tests. Sessions may be as short as 200 ms, empty containers are reaped within about
 *   200 ms, all four-letter commands are allowed, and writes are not synced to disk.
 * - Lifetime: until `stop()`, or until this process ends.
 * - Failure: with no source at all, it rejects with an error whose `code` is `'ZOOKEEPER_UNAVAILABLE'` and
 *   whose message says how to get one. A server that is present but fails to start gives another error.
 */
export async function startZooKeeper(): Promise<ZooKeeperServer> {
  const server = await startFromFirstSource();
  let stopped: Promise<void> | undefined;
  const stop = (): Promise<void> => (stopped ??= server.stop());
  return { connectString: server.connectString, stop, [Symbol.asyncDispose]: stop };
}

async function startFromFirstSource(): Promise<Pick<ZooKeeperServer, 'connectString' | 'stop'>> {
  const install = findLocalInstall();
  if (install) return LocalServer.launch(install);
  const obstacle = await containerObstacle();
  if (obstacle === undefined) return startContainer();
  const message = [
    `There is no ZooKeeper to start: none is installed along with Java, and ${obstacle}. Any one of these will do:`,
    '  sudo apt-get install zookeeper',
    '  brew install zookeeper',
    '  set ZOOKEEPER_HOME to an unpacked binary release from https://zookeeper.apache.org',
    '  start Docker, and npm install --save-dev testcontainers',
  ].join('\n');
  throw Object.assign(new Error(message), { code: 'ZOOKEEPER_UNAVAILABLE' });
}
