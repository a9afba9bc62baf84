import type { Reply, Request, WatchKind } from '../core/connection.js';
import type { NodeEventType } from '../core/znode.js';

/** The paths of one SetWatches request. */
export interface WatchBatch {
  /** Data watches on nodes that existed. */
  readonly present: string[];
  /** Data watches on nodes that did not. */
  readonly absent: string[];
  readonly children: string[];
}

/** Far below the 1 MiB at which a server drops the link. */
const BATCH_BYTES = 128 * 1024;

/** The one-shot watches that the server holds for us. They die with each link, and are set again on the next. */
export class Watches {
  readonly #data = new Map<string, 'present' | 'absent'>();
  readonly #children = new Set<string>();

  /** Must be called in the order of the wire, as must `fired`. */
  settled(request: Request, reply: Reply<unknown>): void {
    if (request.op === 'removeWatches') {
      this.forget(request.path, request.kind);
    } else if ('watch' in request && request.watch) {
      if (!reply.ok) {
        if (request.op === 'exists' && reply.code === 'NO_NODE') this.#data.set(request.path, 'absent');
      } else if (request.op === 'getChildren') {
        this.#children.add(request.path);
      } else {
        this.#data.set(request.path, 'present');
      }
    }
  }

  fired(type: NodeEventType, path: string): void {
    if (type !== 'NodeChildrenChanged') this.#data.delete(path);
    if (type === 'NodeChildrenChanged' || type === 'NodeDeleted') this.#children.delete(path);
  }

  /** Tells whether there was such a watch. */
  forget(path: string, kind: WatchKind | 'any'): boolean {
    const hadData = kind !== 'children' && this.#data.delete(path);
    return (kind !== 'data' && this.#children.delete(path)) || hadData;
  }

  batches(): WatchBatch[] {
    const batches: WatchBatch[] = [];
    let batchBytes = 0;
    const add = (list: keyof WatchBatch, path: string): void => {
      const bytes = 4 + Buffer.byteLength(path);
      let batch = batches.at(-1);
      if (!batch || batchBytes + bytes > BATCH_BYTES) {
        batch = { present: [], absent: [], children: [] };
        batches.push(batch);
        batchBytes = 0;
      }
      batch[list].push(path);
      batchBytes += bytes;
    };
    for (const [path, list] of this.#data) add(list, path);
    for (const path of this.#children) add('children', path);
    return batches;
  }
}
