/** A copy of ./project outside the repository, with the tarball installed in it. */
import { execFile } from 'node:child_process';
import { cpSync, mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { afterAll, beforeAll } from 'vitest';

export const REPOSITORY = fileURLToPath(new URL('../..', import.meta.url));
/** The Node that runs the consumer's programs and tools. */
export const NODE = resolve(process.env.CONSUMER_NODE ?? process.execPath);

/** Nothing of vitest's or of `npm run`'s may help a program along. */
const ENV = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^(NODE_(ENV|OPTIONS|PATH)$|VITEST|npm_)/.test(name)),
);

async function run(cwd: string, program: string, args: string[], env = {}): Promise<string> {
  try {
    const options = { cwd, env: { ...ENV, ...env }, timeout: program === 'npm' ? 0 : 170_000 };
    return (await promisify(execFile)(program, args, options)).stdout;
  } catch (error) {
    const { message, stdout } = error as Error & { stdout: string };
    throw new Error(`${message}\n${stdout}`);
  }
}

export function useConsumer() {
  const root = mkdtempSync(join(tmpdir(), 'consumer-'));
  const folder = join(root, 'project');
  beforeAll(async () => {
    cpSync(fileURLToPath(new URL('project', import.meta.url)), folder, { recursive: true });
    const quietly = ['--ignore-scripts', '--no-audit', '--no-fund', '--prefer-offline'];
    await Promise.all([
      run(REPOSITORY, 'npm', ['pack', '--pack-destination', root]),
      run(folder, 'npm', ['ci', ...quietly]),
    ]);
    const tarball = readdirSync(root).find((name) => name.endsWith('.tgz'))!;
    await run(folder, 'npm', ['install', join(root, tarball), ...quietly]);
  });
  afterAll(() => rmSync(root, { recursive: true, force: true }));

  const PATH = [dirname(NODE), ENV.PATH].join(delimiter);
  return {
    folder,
    /** A folder from which no node_modules can be reached. */
    elsewhere: () => mkdtempSync(join(root, 'elsewhere-')),
    /** Runs a program, and parses what it prints. */
    node: async (file: string, env = {}) => JSON.parse(await run(folder, NODE, [file], env)),
    /** Runs a file of node:test's, and gives its report. */
    nodeTest: (file: string) => run(folder, NODE, ['--test', '--test-reporter=tap', file]),
    /** Runs one of the project's tools, and gives what it prints. */
    npx: (...args: string[]) => run(folder, 'npx', ['--no', '--', ...args], { PATH }),
  };
}
