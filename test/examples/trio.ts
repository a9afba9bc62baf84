import { freePort } from '../../src/testing/free-port.js';
import { startServer } from '../support/server.js';

/** Three servers of one ensemble, linked directly and with patient timeouts: no fault is injected here. */
export async function startTrio() {
  const distinct = new Set<number>();
  while (distinct.size < 9) distinct.add(await freePort());
  const ports = [...distinct];
  const ids = [1, 2, 3];
  const peers = ids.map((id) => [`server.${id}`, `127.0.0.1:${ports.pop()}:${ports.pop()}`]);
  const config = { tickTime: 2000, initLimit: 10, syncLimit: 10, ...Object.fromEntries(peers) };
  const servers = await Promise.all(ids.map((myId) => startServer({ myId, port: ports.pop(), config })));
  await Promise.all(servers.map((server) => server.untilServing()));
  return {
    servers,
    async [Symbol.asyncDispose]() {
      await Promise.all(servers.map((server) => server.stop()));
    },
  };
}
