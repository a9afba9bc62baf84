import { SYSTEM } from '../core/platform.js';
import { formatServer } from '../wire/connect-string.js';
import { probe } from './four-letter.js';
import { configFile, propertyFlags, START_TIMEOUT_MS } from './server-settings.js';

const IMAGE = 'zookeeper:3.9';
const CLIENT_PORT = 2181;
const LOOPBACK = '127.0.0.1';
const THIS_MACHINE = ['localhost', LOOPBACK, '::1'];

/** The name is in a parameter so that no bundler follows it: the package may be missing, and has native parts. */
function load(name: string = 'testcontainers'): Promise<typeof import('testcontainers')> {
  return import(name);
}

/** Says what keeps a container from being started, or gives `undefined` if nothing does. */
export async function containerObstacle(): Promise<string | undefined> {
  const testcontainers = await load().catch((error: NodeJS.ErrnoException) => {
    // It is an optional peer. Any other failure to load it is worth seeing.
    if (error.code === 'ERR_MODULE_NOT_FOUND' || error.code === 'MODULE_NOT_FOUND') return undefined;
    throw error;
  });
  if (!testcontainers) return 'the testcontainers package is not installed';
  return testcontainers.getContainerRuntimeClient().then(
    () => undefined,
    () => 'testcontainers found no running Docker engine',
  );
}

/** Runs the official image. If this process ends first, testcontainers' reaper removes the container. */
export async function startContainer(): Promise<{ connectString: string; stop(): Promise<void> }> {
  const { GenericContainer, getContainerRuntimeClient } = await load();
  // Under a remote engine, or from inside another container, the engine's loopback is out of our reach.
  const engineHost = (await getContainerRuntimeClient()).info.containerRuntime.host;
  const isLocal = THIS_MACHINE.includes(engineHost);

  class ZooKeeperContainer extends GenericContainer {
    /** `withExposedPorts` alone publishes the port on every interface. */
    withClientPort(port: number): this {
      this.withExposedPorts(port);
      if (isLocal) this.hostConfig.PortBindings = { [`${port}/tcp`]: [{ HostIp: LOOPBACK, HostPort: '0' }] };
      return this;
    }
  }

  const config = configFile({ dataDir: '/data', dataLogDir: '/datalog', clientPort: CLIENT_PORT });
  const container = await new ZooKeeperContainer(IMAGE)
    .withClientPort(CLIENT_PORT)
    .withCopyContentToContainer([{ content: config, target: '/conf/zoo.cfg' }])
    .withEnvironment({ JVMFLAGS: propertyFlags().join(' ') })
    .withStartupTimeout(START_TIMEOUT_MS)
    .start();

  const host = isLocal ? LOOPBACK : container.getHost();
  const port = container.getMappedPort(CLIENT_PORT);
  const connectString = formatServer({ host, port });
  const deadlineMs = performance.now() + START_TIMEOUT_MS;
  // The port opens before the server serves.
  while (!(await probe(port, 'srvr', host)).includes('Mode: ')) {
    if (performance.now() > deadlineMs) {
      await container.stop();
      throw new Error(`${IMAGE} did not serve on ${connectString} within ${START_TIMEOUT_MS} ms`);
    }
    await new Promise<void>((resolve) => SYSTEM.shortly(50, resolve));
  }
  return {
    connectString,
    async stop() {
      await container.stop();
    },
  };
}
