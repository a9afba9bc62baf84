import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { getContainerRuntimeClient } from 'testcontainers';
import { afterEach, expect, onTestFinished, test, vi } from 'vitest';
import { freePort } from '../../src/testing/free-port.js';
import { findLocalInstall } from '../../src/testing/local-install.js';
import { startZooKeeper } from '../../src/testing/start-zookeeper.js';
import { bundled } from '../support/bundled.js';
import { fourLetter } from '../support/four-letter.js';
import { startServer } from '../support/server.js';

vi.mock('../../src/testing/free-port.js', { spy: true });
vi.mock('../../src/testing/local-install.js', { spy: true });
vi.mock('testcontainers', () => ({
  getContainerRuntimeClient: vi.fn(() => Promise.reject(new Error('no engine'))),
}));

afterEach(() => void vi.unstubAllEnvs());

async function folderOf(connectString: string): Promise<string> {
  const dataDir = /^dataDir=(.*)$/m.exec(await fourLetter(connectString, 'conf'))![1]!;
  return dirname(dirname(dataDir));
}

test('it serves on loopback, and stop() leaves no server and no files', async () => {
  await using server = await startZooKeeper();
  expect(server.connectString).toMatch(/^127\.0\.0\.1:\d+$/);
  const settings = await fourLetter(server.connectString, 'conf');
  expect(settings.split('\n')).toEqual(
    expect.arrayContaining(['tickTime=100', 'minSessionTimeout=200', 'maxClientCnxns=0']),
  );
  const folder = await folderOf(server.connectString);
  expect(existsSync(join(folder, 'zoo.cfg'))).toBe(true);

  await server.stop();
  expect(existsSync(folder)).toBe(false);
  await expect(fourLetter(server.connectString, 'ruok')).rejects.toMatchObject({ code: 'ECONNREFUSED' });
});

test('a port lost to another ZooKeeper is given up for a new one', async () => {
  await using rival = await startServer();
  vi.mocked(freePort).mockResolvedValueOnce(rival.port);
  await using server = await startZooKeeper();
  expect(server.connectString).not.toBe(rival.connectString);
  expect(await fourLetter(server.connectString, 'ruok')).toBe('imok');
});

test('the server and its files go when the process that started it is killed', async () => {
  const program = bundled('abandoning-process.ts', import.meta.url);
  const parent = spawn(process.execPath, [program], {
    stdio: ['pipe', 'pipe', 'inherit'],
  });
  onTestFinished(() => void parent.kill('SIGKILL'));
  const connectString = String(await once(parent.stdout, 'data')).trim();
  const folder = await folderOf(connectString);

  parent.kill('SIGKILL');
  await expect.poll(() => existsSync(folder)).toBe(false);
  await expect.poll(() => fourLetter(connectString, 'ruok').catch(({ code }) => code)).toBe('ECONNREFUSED');
});

test('a server that cannot start fails with what it printed', async () => {
  const launch = startServer({ port: await freePort(), jvmFlags: ['-XX:+NoSuchFlag'] });
  await expect(launch).rejects.toThrow(/exited while starting.*NoSuchFlag/s);
});

test('with no install and no Docker, the error has a code and says how to get a server', async () => {
  vi.mocked(findLocalInstall).mockReturnValueOnce(undefined);
  await expect(startZooKeeper()).rejects.toMatchObject({
    code: 'ZOOKEEPER_UNAVAILABLE',
    message: expect.stringMatching(/no running Docker engine.*apt-get install zookeeper.*brew install/s),
  });
  expect(getContainerRuntimeClient).toHaveBeenCalledOnce();
});

test('a ZOOKEEPER_HOME with no release is an error of its own, not a reason to look elsewhere', async () => {
  const empty = mkdtempSync(join(tmpdir(), 'empty-'));
  onTestFinished(() => rmSync(empty, { recursive: true }));
  vi.stubEnv('ZOOKEEPER_HOME', empty);
  const launch = startZooKeeper();
  await expect(launch).rejects.toThrow(`ZOOKEEPER_HOME must hold a ZooKeeper release, but ${empty} has no`);
  await expect(launch).rejects.not.toHaveProperty('code');
});
