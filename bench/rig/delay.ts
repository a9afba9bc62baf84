import { once } from 'node:events';
import { connect, createServer, type AddressInfo } from 'node:net';
import { median } from '../statistics.js';
import type { Child } from './child.js';

export interface RoundTrips {
  readonly directMs: number;
  readonly delayedMs: number;
}

const ADDED_MS = 2;
/** More than this is a busy machine, whose noise must not be calibrated into the delay. */
const MAX_OVERHEAD_MS = 0.5;
const PINGS = 150;

async function roundTripMs(port: number): Promise<number> {
  const socket = connect({ host: '127.0.0.1', port, noDelay: true });
  const samples: number[] = [];
  while (samples.length < PINGS) {
    const startMs = performance.now();
    socket.write('.');
    await once(socket, 'data');
    samples.push(performance.now() - startMs);
  }
  await once(socket.end(), 'close');
  return median(samples);
}

/** Opens a port of the proxy that leads to `port`. */
export async function delayedPort(proxy: Child, port: number): Promise<number> {
  return (await proxy.ask<{ port: number }>(['forward', port])).port;
}

/** Takes the proxy's own overhead off its delay, so that it adds 2 ms in all, and measures the result on an echo. */
export async function calibrate(proxy: Child): Promise<RoundTrips> {
  const echo = createServer({ noDelay: true }, (socket) => socket.pipe(socket));
  await once(echo.listen(0, '127.0.0.1'), 'listening');
  try {
    const { port } = echo.address() as AddressInfo;
    const delayed = await delayedPort(proxy, port);
    const directMs = await roundTripMs(port);
    await proxy.ask(['delay', ADDED_MS / 2]);
    const overheadMs = (await roundTripMs(delayed)) - directMs - ADDED_MS;
    await proxy.ask(['delay', (ADDED_MS - Math.min(overheadMs, MAX_OVERHEAD_MS)) / 2]);
    return { directMs, delayedMs: await roundTripMs(delayed) };
  } finally {
    echo.close();
  }
}
