/** The states between two reads, which a real server shows only by chance. */
import { expect, test } from 'vitest';
import type { Reader } from '../../src/core/reader.js';
import { TreeMirror } from '../../src/observables/tree-mirror.js';

/** Reads what is stale from a server that has just these nodes, and gives the paths of the copy. */
async function catchUp(mirror: TreeMirror, ...present: string[]) {
  const read = async (op: string, path: string) => {
    if (!present.includes(path)) return null;
    return op === 'exists' ? {} : { data: Buffer.alloc(0), stat: {} };
  };
  await mirror.catchUp({ read } as unknown as Reader, () => true);
  return mirror.contents().map(({ path }) => path);
}

test('a node that is found just after its parent was not waits for that parent', async () => {
  const mirror = new TreeMirror('/t');
  mirror.notified('NodeCreated', '/t/a');
  expect(await catchUp(mirror, '/t/a')).toEqual([]);
  expect(await catchUp(mirror, '/t', '/t/a')).toEqual(['/t', '/t/a']);
});

test('a node that is found gone takes all below it along', async () => {
  const mirror = new TreeMirror('/t');
  const nodes = ['/t', '/t/a', '/t/a/b', '/t/a/b/c'];
  for (const path of nodes) mirror.notified('NodeCreated', path);
  expect(await catchUp(mirror, ...nodes)).toEqual(nodes);
  mirror.notified('NodeDataChanged', '/t/a');
  expect(await catchUp(mirror, '/t')).toEqual(['/t']);
});
