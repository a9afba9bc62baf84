/**
 * Compiles src twice, file for file.
 *
 * - dist is CommonJS, with the types. Node loads it for `import` and `require` alike, so a process has one copy of
 *   each class and one record of who holds what. Jest can load nothing else.
 * - dist/esm is for bundlers alone, through the `module` condition: in an ESM bundle, CommonJS cannot require
 *   Node's own modules.
 *
 * Each has one dependency that it cannot load for the same reasons, and carries a converted copy of it.
 */
import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join, relative, sep } from 'node:path';
import { convert } from './convert.js';

function compile(folder: string, type: 'commonjs' | 'module', flags: string): string[] {
  const command = `node_modules/typescript/bin/tsc -p tsconfig.build.json --moduleResolution bundler --outDir ${folder} ${flags}`;
  execFileSync(process.execPath, command.split(' '), { stdio: ['ignore', 2, 2] });
  writeFileSync(join(folder, 'package.json'), `${JSON.stringify({ type, sideEffects: false })}\n`);
  const files = readdirSync(folder, { recursive: true, encoding: 'utf8' });
  return files.filter((file) => file.endsWith('.js')).map((file) => join(folder, file));
}

function rewrite(file: string, change: (code: string) => string): void {
  writeFileSync(file, change(readFileSync(file, 'utf8')));
}

/** Has `files` load `copy` in place of `specifier`. */
async function carry(specifier: string, format: 'cjs' | 'esm', copy: string, files: string[]): Promise<void> {
  await convert(specifier, format, copy);
  const mention = new RegExp(`(?<=require\\(|from )['"]${specifier}['"]`, 'g');
  for (const file of files) {
    const path = relative(dirname(file), copy).replaceAll(sep, '/');
    rewrite(file, (code) => code.replace(mention, `'./${path}'`));
  }
}

/** A minifier renames classes, and an error's `name` is that of its class. */
function pinClassNames(code: string): string {
  return code.replace(/^(?:export (?:const \w+ = )?)?class (\w+) [^{]*\{/gm, "$& static name = '$1';");
}

let privateParts = 0;

/** For tsc's default target, ES5, `#private` is an error even in types. Any private member keeps a class distinct. */
function renamePrivateParts(types: string): string {
  return types.replace(/^ +#private;/gm, () => `    private part${++privateParts};`);
}

rmSync('dist', { recursive: true, force: true });

const forNode = compile('dist', 'commonjs', '--module commonjs --verbatimModuleSyntax false');
await carry('p-queue', 'cjs', 'dist/converted/p-queue.js', forNode);
for (const file of forNode) rewrite(file.replace(/js$/, 'd.ts'), renamePrivateParts);

const forBundlers = compile('dist/esm', 'module', '--module esnext --declaration false --noCheck');
await carry('node-zookeeper-client/lib/jute/index.js', 'esm', 'dist/esm/converted/jute.js', forBundlers);
for (const file of forBundlers) rewrite(file, pinClassNames);
