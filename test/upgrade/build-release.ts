/** Builds the last release from the repository's history. It runs on the dependencies that are installed now. */
import { execFileSync, spawnSync } from 'node:child_process';
import { mkdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { buildSync } from 'esbuild';

const COMMIT = '0be589489511e91ed78372d561f4c4c3b27d45af';
const PROJECT = fileURLToPath(new URL('../..', import.meta.url));
const FOLDER = join(PROJECT, 'temp/releases', COMMIT);

export const RELEASE_FILE = join(FOLDER, 'index.mjs');

export function setup(): void {
  const archive = spawnSync('git', ['archive', COMMIT, 'src', 'tsconfig.json'], {
    cwd: PROJECT,
    maxBuffer: Infinity,
  });
  if (archive.status !== 0) {
    throw new Error(
      `The upgrade tests build the last release from commit ${COMMIT.slice(0, 7)}, which git could not read here. ` +
        'They need git and a clone with its history: in a shallow one, run `git fetch --unshallow`.\n' +
        String(archive.error ?? archive.stderr),
    );
  }
  rmSync(FOLDER, { recursive: true, force: true });
  mkdirSync(FOLDER, { recursive: true });
  execFileSync('tar', ['-xf', '-'], { cwd: FOLDER, input: archive.stdout });
  buildSync({
    entryPoints: [join(FOLDER, 'src/index.ts')],
    outfile: RELEASE_FILE,
    bundle: true,
    packages: 'external',
    keepNames: true,
    format: 'esm',
    platform: 'node',
    target: 'es2023',
  });
}
