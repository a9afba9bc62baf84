import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join, sep } from 'node:path';
import { fileURLToPath } from 'node:url';
import ts from 'typescript';
import { expect, test } from 'vitest';

const SOURCE = fileURLToPath(new URL('../src', import.meta.url));
/** What each layer may import, besides itself and `core`. A primitive's folder is a layer of its own. */
const ENGINES = ['synchronizer/hold', 'synchronizer/line', 'synchronizer/cell'];
const BELOW_PRIMITIVES = [...ENGINES, 'observables', 'client', 'trace', 'format'];
const MAY_IMPORT = {
  core: [],
  format: [],
  wire: [],
  trace: ['format'],
  client: ['format', 'trace', 'wire'],
  observables: ['client'],
  'synchronizer/hold': ['client'],
  'synchronizer/line': ['synchronizer/hold', 'client', 'format'],
  'synchronizer/cell': ['synchronizer/line', 'synchronizer/hold', 'observables', 'client', 'format'],
  primitives: BELOW_PRIMITIVES,
  recipes: [...BELOW_PRIMITIVES, 'primitives'],
  cli: [...BELOW_PRIMITIVES, 'primitives', 'recipes'],
  testing: ['client', 'trace', 'wire'],
  'index.ts': [...BELOW_PRIMITIVES, 'primitives', 'recipes'],
};

const folderOf = (file) =>
  file
    .split(sep)
    .slice(0, /^(synchronizer|primitives)/.test(file) ? 2 : 1)
    .join('/');
const layerOf = (file) => folderOf(file).replace(/^primitives.*/, 'primitives');
const textOf = (file) => readFileSync(join(SOURCE, file), 'utf8');
const files = readdirSync(SOURCE, { recursive: true, encoding: 'utf8' }).filter((file) =>
  file.endsWith('.ts'),
);
/** Static, dynamic and type-only imports, re-exports and `require` calls. */
const imports = files.flatMap((file) =>
  ts
    .preProcessFile(textOf(file), true, true)
    .importedFiles.map(({ fileName }) => ({ file, specifier: fileName })),
);
const internal = imports
  .filter(({ specifier }) => specifier.startsWith('.'))
  .map(({ file, specifier }) => ({ file, target: join(dirname(file), specifier.replace(/\.js$/, '.ts')) }));

test('every source file belongs to a known layer', () => {
  expect(new Set(files.map(layerOf))).toEqual(new Set(Object.keys(MAY_IMPORT)));
});

test('a layer imports only what it may, and no primitive imports another', () => {
  const isAllowed = ({ file, target }) =>
    folderOf(file) === folderOf(target) || ['core', ...MAY_IMPORT[layerOf(file)]].includes(layerOf(target));
  expect(internal.length).toBeGreaterThan(files.length);
  expect(internal.filter((each) => !isAllowed(each))).toEqual([]);
  expect(imports.filter(({ specifier }) => specifier.startsWith('zookeeper-concurrent'))).toEqual([]);
});

test('of the client, only connect.ts imports the wire', () => {
  const importers = internal.filter(
    ({ file, target }) => layerOf(file) === 'client' && layerOf(target) === 'wire',
  );
  expect(new Set(importers.map(({ file }) => file))).toEqual(new Set([join('client', 'connect.ts')]));
});

test('no imports go in a circle, not even those of types', () => {
  const circles: string[] = [];
  const done = new Set<string>();
  const visit = (file: string, trail: string[]) => {
    if (trail.includes(file))
      return void circles.push([...trail.slice(trail.indexOf(file)), file].join(' > '));
    if (done.has(file)) return;
    for (const each of internal) if (each.file === file) visit(each.target, [...trail, file]);
    done.add(file);
  };
  for (const file of files) visit(file, []);
  expect(circles).toEqual([]);
});

test('the line and the cell name no primitive', () => {
  const names =
    /ReentrantLock|ReadWriteLock|mutex|semaphore|latch|barrier|BlockingQueue|atomic[A-Z]|election|topic/i;
  const engines = files.filter((file) => ENGINES.slice(1).includes(layerOf(file)));
  expect(engines.length).toBeGreaterThan(10);
  expect(engines.filter((file) => names.test(textOf(file)))).toEqual([]);
});

test('clocks, timers and randomness reach a client only through its platform', () => {
  const sources =
    /\b(performance\.now|Date\.now|Math\.random|randomUUID|setTimeout|setInterval|setImmediate|queueMicrotask|process\.nextTick)\b|node:timers/;
  const users = files.filter((file) => layerOf(file) !== 'testing' && sources.test(textOf(file)));
  expect(users).toEqual([join('core', 'platform.ts')]);
});

test('the format reads, and never writes', () => {
  const writers = files.filter(
    (file) => layerOf(file) === 'format' && /\bop: '|\.(send|request)\(/.test(textOf(file)),
  );
  expect(writers).toEqual([]);
});

test('only the wire imports node-zookeeper-client', () => {
  const importers = imports.filter(({ specifier }) => specifier.startsWith('node-zookeeper-client'));
  expect(new Set(importers.map(({ file }) => layerOf(file)))).toEqual(new Set(['wire']));
});
