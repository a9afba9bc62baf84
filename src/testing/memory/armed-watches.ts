import type { Reply, Request } from '../../core/connection.js';
import type { NodeEventType } from '../../core/znode.js';
import type { WatchesToRestore } from './messages.js';

/** The watches that a client knows it has, and so asks for again on a new link. */
export class ArmedWatches {
  readonly #data = new Set<string>();
  readonly #absent = new Set<string>();
  readonly #children = new Set<string>();

  /** A watch counts only once its reply has come: one whose reply was lost died with the link. */
  settled(request: Request, reply: Reply<unknown>): void {
    if (request.op === 'removeWatches') {
      if (request.kind === 'data') this.#forgetData(request.path);
      else this.#children.delete(request.path);
    } else if ('watch' in request && request.watch) {
      if (reply.ok) (request.op === 'getChildren' ? this.#children : this.#data).add(request.path);
      else if (request.op === 'exists' && reply.code === 'NO_NODE') this.#absent.add(request.path);
    }
  }

  fired(type: NodeEventType, path: string): void {
    if (type !== 'NodeChildrenChanged') this.#forgetData(path);
    if (type === 'NodeChildrenChanged' || type === 'NodeDeleted') this.#children.delete(path);
  }

  toRestore(sinceZxid: bigint): WatchesToRestore {
    return { sinceZxid, data: [...this.#data], absent: [...this.#absent], children: [...this.#children] };
  }

  #forgetData(path: string): void {
    this.#data.delete(path);
    this.#absent.delete(path);
  }
}
