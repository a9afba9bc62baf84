import { renameSync } from 'node:fs';
import { join, relative } from 'node:path';
import { fileURLToPath } from 'node:url';
import { buildSync } from 'esbuild';

const PROJECT = fileURLToPath(new URL('../..', import.meta.url));
/** The CommonJS packages in a bundle need this for Node's own modules. */
const REQUIRE = "const require = (await import('node:module')).createRequire(import.meta.url);";

const built = new Set<string>();

/** Gives a file that runs `program` with no loader, and so starts in a fifth of the time that tsx takes. */
export function bundled(program: string, base: string): string {
  const source = fileURLToPath(new URL(program, base));
  const file = join(PROJECT, 'temp/programs', `${relative(PROJECT, source)}.mjs`);
  if (built.has(file)) return file;
  // Another test process may be running the same program, and must not see half of it.
  const draft = `${file}.${process.pid}`;
  buildSync({
    entryPoints: [source],
    outfile: draft,
    bundle: true,
    keepNames: true,
    format: 'esm',
    platform: 'node',
    target: 'es2023',
    external: ['testcontainers'],
    banner: { js: REQUIRE },
  });
  renameSync(draft, file);
  built.add(file);
  return file;
}
