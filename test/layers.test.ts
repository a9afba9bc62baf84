import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join, sep } from 'node:path';
import { fileURLToPath } from 'node:url';
import ts from 'typescript';
import { expect, test } from 'vitest';

const SOURCE = fileURLToPath(new URL('../src', import.meta.url));
const TOP_DOWN = [
  'index.ts',
  'testing',
  'recipes',
  'primitives',
  'synchronizer',
  'observables',
  'client',
  'wire',
  'format',
  'core',
];

const layerOf = (file) => file.split(sep)[0];
const files = readdirSync(SOURCE, { recursive: true, encoding: 'utf8' }).filter((file) =>
  file.endsWith('.ts'),
);
/** Static, dynamic and type-only imports, re-exports and `require` calls. */
const imports = files.flatMap((file) =>
  ts
    .preProcessFile(readFileSync(join(SOURCE, file), 'utf8'), true, true)
    .importedFiles.map(({ fileName }) => ({ file, specifier: fileName })),
);
const internal = imports
  .filter(({ specifier }) => specifier.startsWith('.'))
  .map(({ file, specifier }) => ({ file, target: join(dirname(file), specifier) }));

test('every source file belongs to a known layer', () => {
  expect(new Set(files.map(layerOf))).toEqual(new Set(TOP_DOWN));
});

test('imports point only down the layers', () => {
  const depthOf = (file) => TOP_DOWN.indexOf(layerOf(file));
  expect(internal.length).toBeGreaterThan(files.length);
  expect(internal.filter(({ file, target }) => depthOf(target) < depthOf(file))).toEqual([]);
  expect(imports.filter(({ specifier }) => specifier.startsWith('zookeeper-concurrent'))).toEqual([]);
});

test('only the wire imports node-zookeeper-client', () => {
  const importers = imports.filter(({ specifier }) => specifier.startsWith('node-zookeeper-client'));
  expect(new Set(importers.map(({ file }) => layerOf(file)))).toEqual(new Set(['wire']));
});

test('the main entry point loads nothing meant for testing', () => {
  expect(internal.filter(({ file, target }) => file === 'index.ts' && layerOf(target) === 'testing')).toEqual(
    [],
  );
});
