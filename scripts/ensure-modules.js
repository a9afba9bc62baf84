/** Installs the npm dependencies of a fresh clone, so that `npm start` and `npm test` need nothing before them. */
import { execSync } from 'node:child_process';
import { existsSync } from 'node:fs';

if (!existsSync('node_modules/tsx')) {
  console.error('Installing dependencies: npm ci');
  execSync('npm ci --include=dev --ignore-scripts --no-audit --no-fund', { stdio: ['ignore', 2, 2] });
}
