import type { Connector, Reply, Request, ReplyTo, Results } from '../core/connection.js';

/** Makes a subtree look like the whole tree. */
export function withChroot(connector: Connector, chroot: string): Connector {
  const inward = <T extends { path: string }>(item: T): T => ({
    ...item,
    path: item.path === '/' ? chroot : chroot + item.path,
  });
  const outward = (path: string): string => path.slice(chroot.length) || '/';

  return (options, listener) => {
    const connection = connector(options, {
      ...listener,
      notified: (type, path) => listener.notified(type, outward(path)),
    });
    return {
      drop: () => connection.drop(),
      close: () => connection.close(),
      async send<R extends Request>(request: R): Promise<ReplyTo<R>> {
        const plain: Request = request;
        const reply: Reply<unknown> = await connection.send(
          plain.op === 'multi' ? { ...plain, writes: plain.writes.map(inward) } : inward(plain),
        );
        // No caller reads the paths that a multi creates, so only a create's needs translating.
        if (!reply.ok || plain.op !== 'create') return reply as ReplyTo<R>;
        const { path, stat } = reply.value as Results['create'];
        return { ok: true, value: { path: outward(path), stat } } as ReplyTo<R>;
      },
    };
  };
}
