/** The tarball, under the tools that users have, with their default settings. */
import { cpSync, mkdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import * as library from 'zookeeper-concurrent';
import * as testing from 'zookeeper-concurrent/testing';
import { HELP } from '../../src/cli/flags.js';
import { startServer, type LocalServer } from '../support/server.js';
import { REPOSITORY, useConsumer } from './consumer.js';
import tour from './project/tour.json' with { type: 'json' };

const EXPORTS = Object.entries({ ...library, ...testing });
const REPORT = {
  inMemory: tour,
  onServer: tour,
  names: Object.fromEntries(
    EXPORTS.filter(([key]) => /^[A-Z]/.test(key)).map(([key, { name }]) => [key, name]),
  ),
};

const consumer = useConsumer();
let server: LocalServer;
beforeAll(async () => void (server = await startServer()));
afterAll(() => server.stop());

const reportOf = (file: string) => consumer.node(file, { ZOOKEEPER_CONNECT: server.connectString });

async function bundle(file: string, format: string): Promise<string> {
  const outfile = join(consumer.elsewhere(), format === 'esm' ? 'bundle.mjs' : 'bundle.cjs');
  const flags = ['--bundle', '--minify', '--platform=node', `--format=${format}`, `--outfile=${outfile}`];
  await consumer.npx('esbuild', file, ...flags);
  return outfile;
}

describe('Node', () => {
  test.each(['imports.mjs', 'requires.js'])('runs %s', async (file) => {
    expect(await reportOf(file)).toEqual(REPORT);
  });

  test('gives import and require the same classes and the same owners', async () => {
    const { shared, holdCount } = await consumer.node('both.mjs');
    expect(shared.sort()).toEqual(EXPORTS.map(([name]) => name).sort());
    expect(holdCount).toBe(2);
  });
});

describe('npx zookeeper-concurrent', () => {
  test('gives its help', async () => {
    expect(await consumer.npx('zookeeper-concurrent', '--help')).toBe(HELP);
  });

  test('reads from a server', async () => {
    await using zk = await library.connect(server.connectString);
    await new library.AtomicReference(zk, '/setting', 'off').set('on');
    const flags = ['--json', '--connect', server.connectString];
    expect(JSON.parse(await consumer.npx('zookeeper-concurrent', 'get', '/setting', ...flags))).toBe('on');
  });
});

describe('a minified esbuild bundle, away from node_modules', () => {
  test.each([
    ['imports.mjs', 'esm'],
    ['requires.js', 'esm'],
    ['requires.js', 'cjs'],
  ])('of %s, as %s, runs and keeps the names of its classes', async (file, format) => {
    expect(await reportOf(await bundle(file, format))).toEqual(REPORT);
  });
});

describe('Jest 29', () => {
  const GLOBALLY = { fakeTimers: { enableGlobally: true }, globals: { FAKED_AT_LOAD: true } };

  test.each([
    ['real timers', ['real-timers']],
    ['fake timers', ['fake-timers']],
    [
      'timers that are faked before the library loads',
      ['fake-timers', `--config=${JSON.stringify(GLOBALLY)}`],
    ],
    ['explore', ['explore']],
    [
      'explore, under timers that are faked before the library loads',
      ['explore', `--config=${JSON.stringify(GLOBALLY)}`],
    ],
  ])('passes with %s, and exits', async (_, args) => {
    const results = JSON.parse(await consumer.npx('jest', '--json', ...args));
    expect(results).toMatchObject({ success: true, numPassedTestSuites: 1, numPendingTests: 0 });
  });
});

test('explore works under node:test', async () => {
  const report = await consumer.nodeTest('explore/on-node.js');
  expect(report).toMatch(/^# pass 6\n# fail 0$/m);
});

describe('TypeScript 5.4, with no skipLibCheck', () => {
  test.each([
    ['commonjs', 'node10', 'ts'],
    ['node16', 'node16', 'ts'],
    ['node16', 'node16', 'mts'],
  ])('with %s and %s compiles a .%s file to a program that runs', async (module, resolution, extension) => {
    const source = join(consumer.folder, `${module}.${extension}`);
    cpSync(join(consumer.folder, 'types/main.ts'), source);
    await consumer.npx('tsc', '--strict', '--module', module, '--moduleResolution', resolution, source);
    expect(await consumer.node(source.replace(/ts$/, 'js'))).toEqual([1, 2, 'TimeoutError']);
  });
});

describe('startZooKeeper', () => {
  const NO_JAVA = { PATH: '', JAVA_HOME: '', ZOOKEEPER_HOME: '' };
  const unavailable = (why: string) => ({
    code: 'ZOOKEEPER_UNAVAILABLE',
    message: expect.stringContaining(why),
  });
  const testcontainers = join(consumer.folder, 'node_modules/testcontainers');
  const removeAfterTest = () => onTestFinished(() => rmSync(testcontainers, { recursive: true }));

  test('starts the local install, without testcontainers', async () => {
    expect(await consumer.node('server.js')).toEqual(['zookeeper']);
  });

  test('says that testcontainers is missing, when there is no local install either', async () => {
    expect(await consumer.node('server.js', NO_JAVA)).toEqual(unavailable('package is not installed'));
  });

  test('asks testcontainers, here a stand-in, for an engine', async () => {
    mkdirSync(testcontainers);
    removeAfterTest();
    const standIn = "exports.getContainerRuntimeClient = () => Promise.reject(new Error('no engine'));";
    writeFileSync(join(testcontainers, 'index.js'), standIn);
    expect(await consumer.node('server.js', NO_JAVA)).toEqual(unavailable('no running Docker engine'));
  });

  test('can be bundled beside the real testcontainers, whose native parts cannot be', async () => {
    symlinkSync(join(REPOSITORY, 'node_modules/testcontainers'), testcontainers);
    removeAfterTest();
    expect(await consumer.node(await bundle('server.js', 'esm'))).toEqual(['zookeeper']);
  });
});
