/** A loopback server that says whatever a test wants, including what ZooKeeper never would. */
import { once } from 'node:events';
import { createServer, type AddressInfo, type Socket } from 'node:net';
import { onTestFinished } from 'vitest';
import { describeRequest, onFrames, type SeenRequest } from '../support/traffic.js';

export function int(value: number): Buffer {
  const bytes = Buffer.alloc(4);
  bytes.writeInt32BE(value);
  return bytes;
}

export const long = (value: number): Buffer => Buffer.concat([int(0), int(value)]);
export const text = (value: string): Buffer => frame(Buffer.from(value));
export const STAT = Buffer.alloc(68);

export function frame(...parts: Buffer[]): Buffer {
  const body = Buffer.concat(parts);
  return Buffer.concat([int(body.length), body]);
}

export const greeting = (sessionId = 7, timeoutMs = 200): Buffer =>
  frame(int(0), int(timeoutMs), long(sessionId), frame(Buffer.alloc(16)), Buffer.of(0));
export const reply = (xid: number, error: number, ...body: Buffer[]): Buffer =>
  frame(int(xid), long(1), int(error), ...body);
export const stepHeader = (op: number): Buffer => Buffer.concat([int(op), Buffer.of(0), int(0)]);
export const END_OF_STEPS = Buffer.concat([int(-1), Buffer.of(1), int(-1)]);

export interface MockServer {
  readonly connectString: string;
  readonly port: number;
  /** Answers a handshake. Default: grants a session. */
  onConnect: (socket: Socket) => void;
  /** Answers an operation. Default: never. */
  onRequest: (socket: Socket, request: SeenRequest) => void;
}

export async function startMockServer(): Promise<MockServer> {
  const sockets = new Set<Socket>();
  const listener = createServer({ noDelay: true }, (socket) => {
    sockets.add(socket);
    // Clients reset the links that we abuse.
    socket.on('error', () => undefined).on('close', () => sockets.delete(socket));
    let frames = 0;
    onFrames(socket, (bytes) => {
      const request = describeRequest(bytes, frames++ === 0);
      if (request.op === 'connect') mock.onConnect(socket);
      else if (request.path === '' && !['multi', 'multiRead', 'getEphemerals', 'sasl'].includes(request.op))
        socket.write(reply(request.xid, 0));
      else mock.onRequest(socket, request);
    });
  });
  await once(listener.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(async () => {
    for (const socket of sockets) socket.destroy();
    await once(listener.close(), 'close');
  });
  const { port } = listener.address() as AddressInfo;
  const mock: MockServer = {
    connectString: `127.0.0.1:${port}`,
    port,
    onConnect: (socket) => socket.write(greeting()),
    onRequest: () => undefined,
  };
  return mock;
}
