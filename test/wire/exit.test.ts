import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { bundled } from '../support/bundled.js';
import { greeting, reply, startMockServer, type MockServer } from './mock-server.js';

const PROGRAM = bundled('closing-process.ts', import.meta.url);

/** Its timers are an hour long, so a process that keeps one fails the test. */
async function outputOf(mock: MockServer, when: string): Promise<string> {
  const args = [PROGRAM, mock.connectString, when];
  const { stdout, stderr } = await promisify(execFile)(process.execPath, args, { timeout: 30_000 });
  return (stdout + stderr).trim();
}

test('the process exits after close() while connecting', async () => {
  expect(await outputOf(await startMockServer(), 'connecting')).toBe('closed');
});

test('the process exits after close() on a silent link', async () => {
  const mock = await startMockServer();
  mock.onConnect = (socket) => socket.pause().write(greeting(7, 3_600_000));
  expect(await outputOf(mock, 'connected')).toBe('closed');
});

test('the process exits after close() with no server left to tell', async () => {
  const mock = await startMockServer();
  mock.onRequest = (socket) => {
    mock.onConnect = (next) => next.destroy();
    socket.destroy();
  };
  expect(await outputOf(mock, 'disconnected')).toBe('closed');
});

test('the process exits once the session has expired, without close()', async () => {
  const mock = await startMockServer();
  mock.onRequest = (socket, { xid }) => {
    mock.onConnect = (next) => next.write(greeting(0, 0));
    socket.write(reply(xid, -112));
  };
  expect(await outputOf(mock, 'never')).toBe('expired');
});
