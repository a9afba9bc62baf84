/** Makes a subtree look like the whole tree. */
import type { Reply, Request, Results } from '../core/connection.js';

export function intoChroot(chroot: string, request: Request): Request {
  const inward = <T extends { path: string }>(item: T): T => ({
    ...item,
    path: item.path === '/' ? chroot : chroot + item.path,
  });
  return request.op === 'multi' ? { ...request, writes: request.writes.map(inward) } : inward(request);
}

export function outOfChroot(chroot: string, path: string): string {
  return path.slice(chroot.length) || '/';
}

/** No caller reads the paths that a multi creates, so only a create's needs translating. */
export function replyOutOfChroot(chroot: string, request: Request, reply: Reply<unknown>): Reply<unknown> {
  if (!reply.ok || request.op !== 'create') return reply;
  const { path, stat } = reply.value as Results['create'];
  return { ok: true, value: { path: outOfChroot(chroot, path), stat } };
}
