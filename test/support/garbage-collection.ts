import { setImmediate as nextTurn } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';

setFlagsFromString('--expose-gc');
const collect: () => void = runInNewContext('gc');

/** How many of these something still keeps alive. */
export async function survivors(references: readonly WeakRef<object>[]): Promise<number> {
  // A weak reference holds its target until the turn that made it is over.
  await nextTurn();
  collect();
  return references.filter((reference) => reference.deref()).length;
}
