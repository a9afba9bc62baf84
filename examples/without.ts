/**
 * Takes the primitive out of a pair. Only the imports change: the classes of the folder's `without.ts` and
 * `Without.java` stand in for those of the same names.
 */
import { mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

const JAVA_IMPORT = /^import [\w.]+\.(\w+);\r?\n/gm;

const read = (pair: string, file: string) =>
  readFileSync(new URL(`${pair}/${file}`, import.meta.url), 'utf8');

function typeScript(pair: string): string {
  return read(pair, 'main.ts')
    .replace("from 'zookeeper-concurrent'", `from '../../../examples/${pair}/without.js'`)
    .replaceAll("from '../support/", "from '../../../examples/support/");
}

/** One file, since that is all that `java Main.java` compiles. */
function java(pair: string): string {
  const source = `${read(pair, 'Main.java')}\n${read(pair, 'Without.java')}`;
  const declared = new Set(source.match(/(?<=^(?:abstract class|class|record|interface) )\w+/gm));
  const imports = [...source.matchAll(JAVA_IMPORT)].filter(([, name]) => !declared.has(name!));
  return [...new Set(imports.map(([line]) => line)), source.replace(JAVA_IMPORT, '')].join('');
}

/** Writes both programs to `temp/without`. Gives the `main.ts` there, and a line on what will go wrong. */
export function withoutPrimitive(pair: string): { script: URL; warning: string } {
  const folder = new URL(`../temp/without/${pair}/`, import.meta.url);
  mkdirSync(folder, { recursive: true });
  for (const [name, source] of Object.entries({ 'main.ts': typeScript(pair), 'Main.java': java(pair) })) {
    // Another run may be reading the file, and must not see half of it.
    const file = fileURLToPath(new URL(name, folder));
    writeFileSync(`${file}.${process.pid}`, source);
    renameSync(`${file}.${process.pid}`, file);
  }
  return { script: new URL('main.ts', folder), warning: /^\/\/ (.*)/.exec(read(pair, 'without.ts'))![1]! };
}
