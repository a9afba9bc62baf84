/** Finding a cell's current incarnation, or making the first. */
import type { Guard } from '../../client/guard.js';
import { errorOf, failed } from '../../client/replies.js';
import type { Session } from '../../client/session.js';
import type { Site } from '../../client/site.js';
import { creation, FolderMaker } from '../../client/tree.js';
import type { Wait } from '../../client/wait.js';
import { writeOnce } from '../../client/write-once.js';
import { MismatchError } from '../../core/errors.js';
import type { Reader } from '../../core/reader.js';
import { decodeState, statePath, type Lingering, type Schema, type Snapshot } from '../../format/cell.js';
import { parseContender, type Family } from '../../format/contender-name.js';
import { Incarnation } from './incarnation.js';

export async function readCell<S>(
  { path }: Site,
  schema: Schema,
  reader: Reader,
): Promise<Snapshot<S> | undefined> {
  const stored = await reader.read('getData', statePath(path));
  return stored ? decodeState(path, schema, stored) : undefined;
}

/** Throws if the path has a line of another `family` than the one, if any, that this kind of cell goes with. */
export async function checkVacant(
  { path }: Site,
  schema: Schema,
  reader: Reader,
  family?: Family,
): Promise<boolean> {
  const listing = await reader.peek('getChildren', path);
  for (const name of listing?.children ?? []) {
    const found = parseContender(name)?.claim.family ?? family;
    if (found === family) continue;
    const what = found === schema.kind ? 'one of the other kind, which is in use' : `a ${found}`;
    throw new MismatchError(`expected a ${schema.kind}, but found ${what}`, { path });
  }
  return listing !== null;
}

/**
 * Creates a cell, and gives the new incarnation's id. Gives `undefined` if someone else got there first, or may
 * have: the caller then looks again. Nothing is sent once the caller has left, or made unless `guard` allows it.
 */
export async function createCell<S extends object>(
  site: Site,
  schema: Schema,
  initial: S,
  session: Session,
  wait: Wait,
  hasPath: boolean,
  guard?: Guard,
): Promise<string | undefined> {
  const { runtime, path } = site;
  const incarnation = new Incarnation<S>(site, schema, runtime.platform.uuid());
  const { folder } = incarnation;
  const writes = [
    creation(runtime, statePath(path), 'persistent', incarnation.encode(initial)),
    creation(runtime, folder, (initial as Lingering).lingers ? 'container' : 'persistent'),
    ...Object.entries(schema.nodes ?? {}).map(([name, mode]) => creation(runtime, `${folder}/${name}`, mode)),
  ];
  const maker = new FolderMaker(site, path);
  for (let needsPath = !hasPath; ; needsPath = true) {
    wait.throwIfLeft();
    const checks = guard?.checks() ?? [];
    const [made, sent] = await Promise.allSettled([
      needsPath && maker.attempt(session, checks),
      writeOnce(site, session, { op: 'multi', writes: [...checks, ...writes] }),
    ]);
    if (sent.status === 'rejected') throw sent.reason;
    const outcome = sent.value;
    if (outcome.is === 'applied') return incarnation.id;
    if (outcome.is !== 'refused' || failed(outcome.failure, 'NODE_EXISTS')) return undefined;
    const { step = checks.length } = outcome.failure;
    if (step < checks.length) throw guard!.refused(outcome.failure, step);
    if (made.status === 'rejected') throw made.reason;
    if (!failed(outcome.failure, 'NO_NODE')) throw errorOf(outcome.failure, path);
  }
}
