import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vitest/config';
import base from '../../vitest.config.js';

export default defineConfig({
  ...base,
  root: fileURLToPath(new URL('../..', import.meta.url)),
  test: {
    ...base.test,
    projects: undefined,
    include: ['test/upgrade/*.upgrade.ts'],
    globalSetup: 'test/upgrade/build-release.ts',
  },
});
