import type { Reply, Request, WatchKind } from '../../core/connection.js';
import type { NodeEventType } from '../../core/znode.js';
import type { WatchesToRestore } from './messages.js';

/** The watches that a client knows it has, and so asks for again on a new link. */
export class ArmedWatches {
  /** For each data watch, whether its node existed. */
  readonly #data = new Map<string, boolean>();
  readonly #children = new Set<string>();

  /** A watch counts only once its reply has come: one whose reply was lost died with the link. */
  settled(request: Request, reply: Reply<unknown>): void {
    if (request.op === 'removeWatches') this.forget(request.path, request.kind);
    if (!('watch' in request) || !request.watch) return;
    if (request.op === 'getChildren') {
      if (reply.ok) this.#children.add(request.path);
    } else if (reply.ok || (request.op === 'exists' && reply.code === 'NO_NODE')) {
      this.#data.set(request.path, reply.ok);
    }
  }

  fired(type: NodeEventType, path: string): void {
    if (type !== 'NodeChildrenChanged') this.#data.delete(path);
    if (type === 'NodeChildrenChanged' || type === 'NodeDeleted') this.#children.delete(path);
  }

  /** Tells whether there was such a watch. */
  forget(path: string, kind: WatchKind): boolean {
    return (kind === 'data' ? this.#data : this.#children).delete(path);
  }

  toRestore(sinceZxid: bigint): WatchesToRestore {
    const paths = [...this.#data.keys()];
    return {
      sinceZxid,
      data: paths.filter((path) => this.#data.get(path)),
      absent: paths.filter((path) => !this.#data.get(path)),
      children: [...this.#children],
    };
  }
}
