/** A long wait for a lock inside holds of others, which is noted in their nodes so that a deadlock can be found. */
import type { Site } from '../../client/site.js';
import type { Wait } from '../../client/wait.js';
import type { Undo } from '../../core/undo.js';
import type { Scope } from '../../synchronizer/hold/context.js';
import { Task } from '../../synchronizer/hold/task.js';
import { LineGrant } from '../../synchronizer/line/line-grant.js';
import { PUBLISH_AFTER_MS } from '../../synchronizer/line/tenure.js';
import { Owner } from './owner.js';
import { TaskOwners } from './task-owners.js';

/**
 * Publishes the wait until `granted` settles. `reenters` is the key of a lock whose own holds do not count, since a
 * call that waits behind one of those gives up by itself.
 */
export function publishingWait<T>(
  { runtime, path }: Site,
  { call }: Wait,
  granted: Promise<T>,
  reenters?: string,
): Promise<T> {
  const scope = call.context as Scope | undefined;
  if (!scope) return granted;
  const wait = { path: runtime.settings.chroot + path, sinceMs: call.sinceMs };
  const noted = new Map<LineGrant, Undo>();
  // Another branch may take or end a hold meanwhile, so it looks again and again.
  const look = (): void => {
    const grants = new Set(grantsAround(scope, reenters));
    for (const [grant, undo] of noted) if (!grants.has(grant) && noted.delete(grant)) undo();
    for (const grant of grants) if (!noted.has(grant)) noted.set(grant, grant.noteWait(wait));
    stopTimer = runtime.platform.after(PUBLISH_AFTER_MS, look, true);
  };
  let stopTimer = runtime.platform.after(PUBLISH_AFTER_MS, look, true);
  return granted.finally(() => {
    stopTimer();
    for (const undo of noted.values()) undo();
  });
}

function grantsAround(scope: Scope, except: string | undefined): LineGrant[] {
  const task = Task.of(scope);
  // What a Task did not await is an anonymous hold, which says nothing about its other callers.
  const ofTask = (task ? TaskOwners.of(task).all() : []).filter(({ owner }) =>
    owner.holds.some(({ origin }) => origin.is === 'lock'),
  );
  return [...scope.around(), ...ofTask]
    .filter(({ key }) => key !== except)
    .flatMap(({ owner }) =>
      owner instanceof Owner ? owner.grants() : owner instanceof LineGrant ? owner : [],
    );
}
