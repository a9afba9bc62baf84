/** No Docker runs here: testcontainers is a stand-in, and its "container" is a socket on loopback. */
import { once } from 'node:events';
import { createServer, type AddressInfo } from 'node:net';
import { expect, onTestFinished, test, vi } from 'vitest';
import { startContainer } from '../../src/testing/container.js';

const engine = vi.hoisted(() => ({ host: '', port: 0, hostConfig: {} }));

vi.mock('testcontainers', () => ({
  getContainerRuntimeClient: async () => ({ info: { containerRuntime: { host: engine.host } } }),
  GenericContainer: class {
    hostConfig = (engine.hostConfig = {});
    withExposedPorts = () => this;
    withCopyContentToContainer = () => this;
    withEnvironment = () => this;
    withStartupTimeout = () => this;
    start = async () => ({ getHost: () => engine.host, getMappedPort: () => engine.port, stop() {} });
  },
}));

test.each([
  ['localhost', '127.0.0.1', { PortBindings: { '2181/tcp': [{ HostIp: '127.0.0.1', HostPort: '0' }] } }],
  ['127.0.0.2', '127.0.0.2', {}],
])('the server of an engine at %s is reached at %s', async (host, address, hostConfig) => {
  const server = createServer((socket) => socket.resume().end('Mode: standalone\n')).listen(0, address);
  onTestFinished(() => void server.close());
  await once(server, 'listening');
  Object.assign(engine, { host, port: (server.address() as AddressInfo).port });
  expect((await startContainer()).connectString).toBe(`${address}:${engine.port}`);
  expect(engine.hostConfig).toEqual(hostConfig);
});
