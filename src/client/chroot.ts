/** Makes a subtree look like the whole tree. */
import type { Reply, Request, Results } from '../core/connection.js';

export function intoChroot(chroot: string, request: Request): Request {
  const inward = <T extends { path: string }>(item: T): T => ({
    ...item,
    path: item.path === '/' ? chroot : chroot + item.path,
  });
  if (request.op === 'multiRead') return { ...request, reads: request.reads.map(inward) };
  return request.op === 'multi' ? { ...request, writes: request.writes.map(inward) } : inward(request);
}

export function outOfChroot(chroot: string, path: string): string {
  return path.slice(chroot.length) || '/';
}

/** Translates the paths that a request has created. */
export function replyOutOfChroot(chroot: string, request: Request, reply: Reply<unknown>): Reply<unknown> {
  const outward = <T extends { readonly path?: string }>(result: T): T =>
    result.path === undefined ? result : { ...result, path: outOfChroot(chroot, result.path) };
  if (!reply.ok) return reply;
  if (request.op === 'multi') return { ok: true, value: (reply.value as Results['multi']).map(outward) };
  return request.op === 'create' ? { ok: true, value: outward(reply.value as Results['create']) } : reply;
}
