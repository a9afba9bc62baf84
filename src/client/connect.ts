import { Cancellation, onAbort } from '../core/cancellation.js';
import type { Connector } from '../core/connection.js';
import { ConnectionError, refusal } from '../core/errors.js';
import { checkPath } from '../core/paths.js';
import { noop } from '../core/undo.js';
import { startDebugLog } from '../trace/debug-log.js';
import { publishing } from '../trace/requests.js';
import { formatServer, parseConnectString } from '../wire/connect-string.js';
import { wireConnector } from '../wire/connection.js';
import { Client } from './client.js';
import { readSettings, type ConnectOptions, type Settings } from './options.js';
import { SessionEnded } from './replies.js';
import { Runtime } from './runtime.js';
import type { Session } from './session.js';
import { ensureBranch, isThere } from './tree.js';

/**
 * Connects to an ensemble, such as `'zk1:2181,zk2:2181,zk3:2181/my-app'`. A path at the end is a chroot:
 * all other paths are relative to it, and it is created if missing.
 *
 * Rejects with `ConnectionError`, naming the servers tried, if none answers within `connectTimeout`.
 */
export function connect(connectString: string, options?: ConnectOptions): Promise<Client> {
  return connectTo(connectString, options, true);
}

export async function connectTo(
  connectString: string,
  options: ConnectOptions | undefined,
  makesChroot: boolean,
): Promise<Client> {
  const { servers, chroot } = parseConnectString(connectString);
  if (chroot) checkPath(chroot, 'the chroot');
  const settings = readSettings(options, chroot);

  return openClient(
    wireConnector(servers, settings.tls, settings.platform),
    settings,
    servers.map(formatServer),
    makesChroot,
  );
}

export async function openClient(
  connector: Connector,
  settings: Settings,
  servers: readonly string[],
  makesChroot: boolean = true,
): Promise<Client> {
  const { signal, connectTimeoutMs, chroot, platform } = settings;
  signal?.throwIfAborted();
  const giveUp = new Cancellation();
  startDebugLog();
  const runtime = new Runtime(publishing(connector, settings), settings);
  const ensureChroot = async (session: Session): Promise<void> => {
    if (!chroot || (await isThere(session, '/'))) return;
    if (!makesChroot) throw refusal('NO_NODE', chroot);
    while (!(await ensureBranch(runtime, session, chroot)))
      if (!(await session.untilConnected())) throw new SessionEnded();
  };
  const stopTimer = platform.after(connectTimeoutMs, () => giveUp.cancel(unreachable(runtime, servers)));
  const stopListening = signal ? onAbort(signal, () => giveUp.cancel(signal.reason)) : noop;
  try {
    await giveUp.race(runtime.acrossSessions(ensureChroot));
    return new Client(runtime);
  } catch (error) {
    void runtime.close();
    throw error;
  } finally {
    stopTimer();
    stopListening();
  }
}

function unreachable({ failures, settings }: Runtime, servers: readonly string[]): ConnectionError {
  const tried = servers.map((server) => `${server} (${failures.get(server)?.message ?? 'no answer'})`);
  const message = `could not connect to ZooKeeper within ${settings.connectTimeoutMs} ms; tried ${tried.join(', ')}`;
  return new ConnectionError(message, { cause: [...failures.values()].at(-1) });
}
