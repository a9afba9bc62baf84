import { fileURLToPath } from 'node:url';
import { defineConfig, type TestUserConfig } from 'vitest/config';
import base from '../vitest.config.js';

/** The configuration of a suite that runs apart from `npm test`. */
export function apart(test: TestUserConfig) {
  return defineConfig({
    ...base,
    root: fileURLToPath(new URL('..', import.meta.url)),
    test: { ...base.test, projects: undefined, ...test },
  });
}
