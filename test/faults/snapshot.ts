import { execFile } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { findLocalInstall } from '../../src/testing/local-install.js';
import { QUICK_START_FLAGS } from '../../src/testing/server-settings.js';

/** A data folder with counters that would take weeks to reach. Each node is `path next-child-number version data`. */
export function snapshotFolder(nodes: readonly string[]) {
  const path = mkdtempSync(join(tmpdir(), 'snapshot-'));
  const source = fileURLToPath(new URL('Snapshot.java', import.meta.url));
  return {
    path,
    async write(this: void) {
      const { java, classPath } = findLocalInstall()!;
      await promisify(execFile)(java, [
        ...QUICK_START_FLAGS,
        '-cp',
        classPath.join(delimiter),
        source,
        path,
        ...nodes,
      ]);
    },
    remove: () => rmSync(path, { recursive: true }),
  };
}
