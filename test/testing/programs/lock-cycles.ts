/** Makes the requests of a lock cycle on so many new paths, and prints what is left. Needs `--expose-gc`. */
import { MemoryServer } from '../../../src/testing/memory/server.js';
import { create, RecordedSession, valueOf } from '../recorded-session.js';

const cycles = Number(process.argv[2]);
const server = new MemoryServer();
const endpoint = server.endpoint();
const session = new RecordedSession(endpoint.connector);
await session.reaches('connected');
let names = 0;

async function cycle(): Promise<void> {
  const path = `/lock-${names++}`;
  const [created] = await Promise.all([
    session.send({
      op: 'multi',
      writes: [create(path, 'container'), create(`${path}/n-`, 'ephemeralSequential')],
    }),
    session.send({ op: 'getChildren', path, watch: true }),
  ]);
  valueOf(await session.send({ op: 'delete', path: valueOf(created)[1]!.path!, version: -1 }));
  session.events.length = 0;
}

/** Gives the size of the heap afterwards. */
async function run(count: number): Promise<number> {
  for (let done = 1; done <= count; done++) {
    await cycle();
    if (done % 100 > 0) continue;
    endpoint.cut();
    await session.reaches('disconnected');
    await session.reaches('connected');
    session.states.length = session.handshakes.length = 0;
  }
  // Reaping runs on a timer, so this many would mean that the loop had starved it.
  if (server.nodeCount() === count) throw new Error('No container was reaped during the loop');
  while (server.nodeCount() > 0) await session.send({ op: 'sync', path: '/' });
  gc!();
  return process.memoryUsage().heapUsed;
}

const heapBefore = await run(10_000);
const startMs = performance.now();
const heapGrowthBytes = (await run(cycles)) - heapBefore;
const cyclesPerSecond = Math.round((cycles * 1000) / (performance.now() - startMs));
console.log(
  JSON.stringify({
    nodes: server.nodeCount(),
    watches: server.watchCount(),
    heapGrowthBytes,
    cyclesPerSecond,
  }),
);
await session.connection.close();
