/** A real leader and follower with two settings that change what a server answers. A lone server ignores both. */
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { AtomicLong, connect, ReentrantLock } from 'zookeeper-concurrent';
import { probe } from '../../src/testing/four-letter.js';
import { freePort } from '../../src/testing/free-port.js';
import { startServer, type LocalServer } from '../support/server.js';
import { connected, create, getData, proxyTo, setData } from './peer.js';

const servers: LocalServer[] = [];
const addresses: Record<string, string> = {};

beforeAll(async () => {
  const distinct = new Set<number>();
  while (distinct.size < 6) distinct.add(await freePort());
  const ports = [...distinct];
  const config = {
    initLimit: 200,
    syncLimit: 200,
    localSessionsEnabled: true,
    'server.1': `127.0.0.1:${ports[2]}:${ports[3]}`,
    'server.2': `127.0.0.1:${ports[4]}:${ports[5]}`,
  };
  const properties = { 'zookeeper.enableEagerACLCheck': true };
  await Promise.all(
    [1, 2].map(async (myId) => {
      const server = await startServer({ myId, port: ports[myId - 1], config, properties });
      servers.push(server);
      await server.untilServing();
      addresses[/^Mode: (\w+)/m.exec(await probe(server.port, 'srvr'))![1]!] = server.connectString;
    }),
  );
});
afterAll(() => Promise.all(servers.map((server) => server.stop())));

describe.each(['leader', 'follower'])('through the %s', (role) => {
  test('a local session is told why it can have no lock or counter, and keeps its link', async () => {
    const proxy = await proxyTo(addresses[role]!);
    await using zk = await connect(proxy.connectString);
    const refusal = {
      code: 'EPHEMERAL_ON_LOCAL_SESSION',
      message: expect.stringContaining('localSessionsUpgradingEnabled'),
    };
    const counter = new AtomicLong(zk, `/${role}/counter`);
    await expect(counter.incrementAndGet()).rejects.toMatchObject(refusal);
    await expect(new ReentrantLock(zk, `/${role}/lock`).lock()).rejects.toMatchObject(refusal);
    expect(await counter.get()).toBe(0n);
    expect(proxy.requests.filter(({ op }) => op === 'connect')).toHaveLength(1);
  });

  test('an empty multi fences the queries of a local session, and confirms its next link', async () => {
    const peer = await connected(addresses[role]!);
    expect(await peer.ok({ op: 'multi', writes: [] })).toEqual([]);

    const proxy = await proxyTo(addresses[role]!);
    await using zk = await connect(proxy.connectString);
    const states: string[] = [];
    zk.state$.subscribe((state) => states.push(state));
    proxy.cut();
    expect(await zk.exists('/')).not.toBeNull();
    expect(states).toEqual(['connected', 'suspended', 'connected']);
  });

  test('refusals that overtake other replies settle in the order of the calls', async () => {
    const peer = await connected(addresses[role]!);
    const [open, shut] = [`/${role}-open`, `/${role}-shut`];
    await peer.ok(create(open));
    await peer.ok({ ...create(shut), acl: [{ scheme: 'world', id: 'anyone', permissions: ['read'] }] });
    const round = [
      setData(open, 'x'),
      setData(shut, 'x'),
      { ...create(`${open}/a`), acl: [] },
      getData(open),
    ];
    const settled: unknown[] = [];
    const rounds = Array.from({ length: 10 }, () => round);
    await Promise.all(
      rounds.flat().map(async (request) => {
        const reply = await peer.connection.send(request);
        settled.push(reply.ok || reply.code);
      }),
    );
    expect(settled).toEqual(rounds.flatMap(() => [true, 'NO_AUTH', 'INVALID_ACL', true]));
    expect(peer.news).toEqual(['connected']);
  });
});
