import { expect, test } from 'vitest';
import { connect, HoldLostError, ReentrantLock } from 'zookeeper-concurrent';
import { runtimeOf } from '../../src/client/runtime.js';
import { startProxy } from '../support/proxy.js';
import { startServer } from '../support/server.js';

const FIRST_TIMEOUT_MS = 2000;

test('a holder goes by the timeout that its session began with, as a restarted server does', async () => {
  const config = { minSessionTimeout: FIRST_TIMEOUT_MS };
  await using server = await startServer({ config });
  await using proxy = await startProxy(server.connectString);
  await using holder = await connect(proxy.connectString, { sessionTimeout: FIRST_TIMEOUT_MS });
  const { id } = runtimeOf(holder).session;

  config.minSessionTimeout = 60_000;
  await server.restart();
  const hold = await new ReentrantLock(holder, '/raised').lock();
  await using rival = await connect(server.connectString, { sessionTimeout: FIRST_TIMEOUT_MS });
  expect(rival.sessionTimeout).toBe(config.minSessionTimeout);
  expect(runtimeOf(holder).session.id).toBe(id);

  proxy.refuse();
  await server.restart();
  const atGrant = await new ReentrantLock(rival, '/raised').withLock(() => ({
    reason: hold.signal.reason as unknown,
    isValid: hold.isValid(),
  }));

  expect(atGrant).toEqual({ reason: expect.any(HoldLostError), isValid: false });
});
