/** Finds what the benchmark needs installed, and builds its child programs. */
import { execFile, spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import ts from 'typescript';

const BENCH = fileURLToPath(new URL('..', import.meta.url));
export const PROJECT = dirname(BENCH);

const APT_LINE =
  'sudo apt-get install zookeeper default-jdk-headless libcurator-recipes-java libslf4j-java redis-server';

const JARS = '/usr/share/java';
/** Their manifests bring in ZooKeeper's client and Guava. */
export const CURATOR_JARS = ['curator-recipes', 'curator-framework', 'curator-client', 'slf4j-nop'].map(
  (name) => `${JARS}/${name}.jar`,
);

/** Debian puts a link that is named for the version beside each jar. */
export function curatorVersion(): string {
  const versions = readdirSync(JARS).map((name) => /^curator-recipes-(.+)\.jar$/.exec(name)?.[1]);
  return versions.find(Boolean) ?? 'of unknown version';
}

export function missing(what: string): Error {
  return new Error(`The benchmark needs ${what}. On Debian or Ubuntu:\n  ${APT_LINE}`);
}

/** The first line that a program prints for `--version`. */
export function versionOf(program: string): string {
  const { status, stdout } = spawnSync(program, ['--version'], { encoding: 'utf8' });
  if (status !== 0) throw missing(`${program} on the PATH`);
  return stdout.split('\n')[0]!;
}

export async function compileJava(folder: string, withCurator: boolean): Promise<void> {
  versionOf('javac');
  const absent = withCurator && CURATOR_JARS.find((jar) => !existsSync(jar));
  if (absent) throw missing(`${absent} (or --no-curator)`);
  const sources = (withCurator ? ['DelayProxy', 'CuratorDriver'] : ['DelayProxy']).map((name) =>
    join(BENCH, 'java', `${name}.java`),
  );
  const paths = ['-cp', CURATOR_JARS.join(':'), '-sourcepath', join(BENCH, 'java'), '-d', folder];
  await promisify(execFile)('javac', ['-J-XX:TieredStopAtLevel=1', '-proc:none', ...paths, ...sources]);
}

/**
 * Strips the types from the Node programs, so that they run with no loader. `folder` must be inside the
 * project: there the package's name resolves through its own `exports` to `dist`, as it would for a user.
 */
export function compileNode(folder: string): void {
  if (!existsSync(join(PROJECT, 'dist/index.js')))
    throw new Error('The benchmark needs `npm run build` first');
  const programs = readdirSync(join(BENCH, 'node')).map((name) => join('node', name));
  const compilerOptions = { target: ts.ScriptTarget.ES2023, module: ts.ModuleKind.ESNext };
  mkdirSync(join(folder, 'node'));
  for (const file of ['protocol.ts', 'statistics.ts', ...programs]) {
    const { outputText } = ts.transpileModule(readFileSync(join(BENCH, file), 'utf8'), { compilerOptions });
    writeFileSync(join(folder, file.replace(/\.ts$/, '.js')), outputText);
  }
}
