import { existsSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { MUTANTS } from './mutants.js';

test('every listed fault can still be planted, and its test file is there', () => {
  const stale = MUTANTS.filter(
    ({ file, from, test: tests }) =>
      readFileSync(new URL(`../../src/${file}`, import.meta.url), 'utf8').split(from).length !== 2 ||
      !existsSync(new URL(`../${tests}.test.ts`, import.meta.url)),
  );
  expect(stale.map(({ name }) => name)).toEqual([]);
});
