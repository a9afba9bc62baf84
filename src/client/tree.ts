/** Making and removing whole branches. */
import type { Create, Failure, Write } from '../core/connection.js';
import { stepBytes } from '../core/packet-size.js';
import { parentOf } from '../core/paths.js';
import { ANY_VERSION, NO_DATA, PERMISSIONS, type Acl, type CreateMode } from '../core/znode.js';
import { SCAFFOLD } from '../format/contender-name.js';
import { errorOf, failed, SessionEnded, valueOrNull } from './replies.js';
import type { Runtime } from './runtime.js';
import type { Session } from './session.js';
import type { Site } from './site.js';

/** For a multi whose size is ours to choose: far below the packet limit of any server, also a stinted one. */
export const BATCH_BYTES = 64 * 1024;

export function creation(runtime: Runtime, path: string, mode: CreateMode, data: Buffer = NO_DATA): Create {
  return { op: 'create', path, data, mode, acl: runtime.settings.acl };
}

export function deletion(path: string): Extract<Write, { op: 'delete' }> {
  return { op: 'delete', path, version: ANY_VERSION };
}

/**
 * Deletes an ephemeral node of this session. If the server refuses, it resolves and tries again later, but no sooner
 * than `restMs` says.
 */
export async function removeOwn(session: Session, path: string, restMs?: () => number): Promise<void> {
  const reply = await session.request(deletion(path));
  if (!reply.ok && !failed(reply, 'NO_NODE', 'SESSION_ENDED'))
    session.retryLater(() => removeOwn(session, path, restMs), restMs?.());
}

/** Like `removeOwn`, for a node that is in nobody's way. Those can pile up, so each is tried ever more rarely. */
export function removeLitter(session: Session, path: string): void {
  const sinceMs = session.platform.now();
  void removeOwn(session, path, () => (session.platform.now() - sinceMs) / 10);
}

/** A step that fails a multi unless the node exists. */
export function presence(path: string): Write {
  return { op: 'check', path, version: ANY_VERSION };
}

/**
 * The steps that replace a node's data if it has this version. A version wraps around after 2^32 writes, and -1
 * means "any", so they step over that one. Should another writer have left the node there, they check afterwards.
 */
export function replacement(path: string, data: Buffer, version: number): Write[] {
  const step = { op: 'setData', path, data, version } as const;
  if (version === ANY_VERSION) return [step, { op: 'check', path, version: 0 }];
  if (version === ANY_VERSION - 1)
    return [
      { ...step, data: NO_DATA },
      { ...step, version: ANY_VERSION },
    ];
  return [step];
}

/** What a step adds to a multi. */
export function bytesOf({ settings }: Runtime, write: Write): number {
  return stepBytes(write) + Buffer.byteLength(settings.chroot);
}

/**
 * Creates a persistent node and its missing ancestors, the chroot among them. `path` is the server's own.
 * Gives false if the link was lost, so that nothing is repeated for a caller who has left.
 */
export async function ensureBranch({ settings }: Runtime, session: Session, path: string): Promise<boolean> {
  const missing = [path];
  for (let next: string | undefined; (next = missing.at(-1));) {
    const create = {
      op: 'create',
      path: next,
      data: NO_DATA,
      mode: 'persistent',
      acl: settings.parentAcl,
    } as const;
    let reply: { ok: true } | Failure = await session.sendUnrooted(create);
    if (!reply.ok && reply.code === 'NO_AUTH') {
      // The server checks the right to create before it looks whether the node is there.
      const found = await session.sendUnrooted({ op: 'exists', path: next, watch: false });
      // Newer servers refuse `exists` on a node that we may not read, which also says that it is there.
      if (!failed(found, 'NO_NODE')) reply = failed(found, 'NO_AUTH') ? { ok: true } : found;
    }
    if (reply.ok || reply.code === 'NODE_EXISTS') missing.pop();
    else if (reply.code === 'NOT_SENT' || reply.code === 'CONNECTION_LOSS') return false;
    else if (reply.code === 'NO_NODE' && parentOf(next) !== '/') missing.push(parentOf(next));
    else throw errorOf(reply, next);
  }
  return true;
}

const unwritable = new WeakMap<readonly Acl[], readonly Acl[]>();

/** ZooKeeper removes an empty container together with its data, so nobody may store any in ours. */
function withoutWrite(acl: readonly Acl[]): readonly Acl[] {
  const strip = ({ permissions = PERMISSIONS, ...identity }: Acl): Acl => ({
    ...identity,
    permissions: permissions.filter((each) => each !== 'write'),
  });
  if (!unwritable.has(acl)) unwritable.set(acl, acl.map(strip));
  return unwritable.get(acl)!;
}

/**
 * Makes a missing folder, at or below a primitive's path, out of containers so that idle names vanish.
 *
 * A server reaps only containers that have had a child, so the multi that makes them gives them one and takes it
 * away again. They may then go at any moment, so call `attempt` in the tick that sends what needs the folder.
 */
export class FolderMaker {
  readonly #site: Site;
  /** The folder, after those of its ancestors that seem to be missing too. */
  readonly #missing: string[];
  readonly #within: string | undefined;

  /** `within` is an ancestor that must not be brought back. If it is missing, that is `NO_NODE`. */
  constructor(site: Site, folder: string, within?: string) {
    this.#within = within;
    this.#site = site;
    this.#missing = [folder];
  }

  /**
   * Sends one attempt before it returns, and learns from the reply how much the next must make. If one of `checks`
   * fails it makes nothing.
   */
  async attempt(session: Session, checks: readonly Write[] = []): Promise<void> {
    const { runtime, path } = this.#site;
    const { acl, parentAcl, chroot } = runtime.settings;
    const missing = this.#missing;
    const scaffold = `${missing.at(-1)}/${SCAFFOLD}`;
    const containers = missing.map((each) => ({
      ...creation(runtime, each, 'container'),
      acl: withoutWrite(each.length < path.length ? parentAcl : acl),
    }));
    const writes = [...containers, creation(runtime, scaffold, 'persistent'), deletion(scaffold)];
    const reply = await session.send({ op: 'multi', writes: [...writes, ...checks] });
    if (reply.ok || failed(reply, 'NOT_SENT', 'CONNECTION_LOSS') || reply.step! >= writes.length) return;
    const top = missing[0]!;
    // The server checks the right to create before it looks whether the node is there.
    if (
      reply.code === 'NODE_EXISTS' ||
      (reply.code === 'NO_AUTH' && reply.step === 0 && (await isThere(session, top)))
    ) {
      if (missing.length > 1) missing.shift();
    } else if (reply.code !== 'NO_NODE' || parentOf(top) === this.#within)
      throw errorOf(reply, missing[reply.step ?? 0] ?? path);
    else if (parentOf(top) !== '/') missing.unshift(parentOf(top));
    else await ensureBranch(runtime, session, chroot);
  }
}

export async function isThere(session: Session, path: string): Promise<boolean> {
  const reply = await session.request({ op: 'exists', path, watch: false });
  return failed(reply, 'NO_AUTH') || valueOrNull(reply, path) !== null;
}

/** Cuts steps into multis that are small enough for the client's other requests to get through. */
export function* batchesOf(runtime: Runtime, writes: readonly Write[]): Generator<Write[]> {
  for (let from = 0, to = 0; from < writes.length; from = to) {
    for (let bytes = 0; bytes < BATCH_BYTES / 2 && to < writes.length;)
      bytes += bytesOf(runtime, writes[to++]!);
    yield writes.slice(from, to);
  }
}

/** Deletes nodes and all below them, whatever replies are lost. */
export async function deleteBranches(
  runtime: Runtime,
  session: Session,
  paths: readonly string[],
): Promise<void> {
  for (const writes of batchesOf(runtime, paths.map(deletion))) {
    const reply = writes.length > 1 ? await session.request({ op: 'multi', writes }) : undefined;
    if (reply && failed(reply, 'SESSION_ENDED')) throw new SessionEnded();
    if (!reply?.ok) await Promise.all(writes.map(({ path }) => deleteBranch(runtime, session, path)));
  }
}

async function deleteBranch(runtime: Runtime, session: Session, path: string): Promise<void> {
  for (;;) {
    const reply = await session.request(deletion(path));
    if (!failed(reply, 'NOT_EMPTY')) return void valueOrNull(reply, path);
    const children = (await session.read('getChildren', path))?.children ?? [];
    await deleteBranches(
      runtime,
      session,
      children.map((child) => `${path}/${child}`),
    );
  }
}
