/** Making and removing whole branches. Every step here is safe to repeat. */
import type { Create, Write } from '../core/connection.js';
import { parentOf } from '../core/paths.js';
import { ANY_VERSION, NO_DATA, type Acl, type CreateMode } from '../core/znode.js';
import { errorOf, failed, valueOrNull } from './replies.js';
import type { Runtime } from './runtime.js';
import type { Session } from './session.js';
import type { Site } from './wait.js';

export function creation(runtime: Runtime, path: string, mode: CreateMode, data: Buffer = NO_DATA): Create {
  return { op: 'create', path, data, mode, acl: runtime.settings.acl };
}

export function deletion(path: string): Extract<Write, { op: 'delete' }> {
  return { op: 'delete', path, version: ANY_VERSION };
}

/** A step that fails a multi unless the node exists. */
export function presence(path: string): Write {
  return { op: 'check', path, version: ANY_VERSION };
}

/** Creates a node and its missing ancestors. A container among them may be reaped at any step. */
export async function ensureBranch(
  session: Session,
  path: string,
  mode: CreateMode,
  aclOf: (path: string) => readonly Acl[],
): Promise<void> {
  for (;;) {
    const reply = await session.request({ op: 'create', path, data: NO_DATA, mode, acl: aclOf(path) });
    if (reply.ok || reply.code === 'NODE_EXISTS') return;
    // The server checks the right to create before it looks whether the node is there.
    if (reply.code === 'NO_AUTH' && (await session.read('exists', path))) return;
    if (reply.code !== 'NO_NODE' || parentOf(path) === '/') throw errorOf(reply, path);
    await ensureBranch(session, parentOf(path), mode, aclOf);
  }
}

/** Creates `folder`, at or below a primitive's path, out of containers so that idle names vanish. */
export function ensureFolder({ runtime, path }: Site, session: Session, folder: string): Promise<void> {
  const { acl, parentAcl } = runtime.settings;
  return ensureBranch(session, folder, 'container', (each) => (each.length < path.length ? parentAcl : acl));
}

export async function deleteBranch(session: Session, path: string): Promise<void> {
  for (;;) {
    const reply = await session.request(deletion(path));
    if (!failed(reply, 'NOT_EMPTY')) return void valueOrNull(reply, path);
    const children = (await session.read('getChildren', path))?.children ?? [];
    await Promise.all(children.map((child) => deleteBranch(session, `${path}/${child}`)));
  }
}
