import type { Reply, Request, Results, WatchKind } from '../core/connection.js';
import type { ReadOp } from '../core/reader.js';
import type { NodeEventType } from '../core/znode.js';
import { failed } from './replies.js';

/** Must not throw. */
export type WatchListener = (type: NodeEventType, path: string) => void;

export interface Watch {
  readonly kind: WatchKind;
  readonly path: string;
  readonly listeners: Set<WatchListener>;
  /** The server may have this watch. Erring towards true costs one needless removal. */
  armed: boolean;
  reads: number;
}

interface Sender {
  send(request: Request): Promise<Reply<unknown>>;
  request(request: Request): Promise<Reply<unknown>>;
}

/** A session's watches. The server keeps one per path and kind, so it is removed only with its last listener. */
export class WatchRegistry {
  readonly #sender: Sender;
  readonly #watches = { data: new Map<string, Watch>(), children: new Map<string, Watch>() };

  constructor(sender: Sender) {
    this.#sender = sender;
  }

  /** Take it before the read is sent, and listen: an event can overtake the reply's continuation. */
  watchFor(op: ReadOp, path: string): Watch {
    const kind = op === 'getChildren' ? 'children' : 'data';
    let watch = this.#watches[kind].get(path);
    if (!watch) {
      watch = { kind, path, listeners: new Set(), armed: false, reads: 0 };
      this.#watches[kind].set(path, watch);
    }
    return watch;
  }

  async arm<Op extends ReadOp>(op: Op, watch: Watch): Promise<Reply<Results[Op]>> {
    watch.reads++;
    const reply = await this.#sender.request({ op, path: watch.path, watch: true } as Request);
    watch.reads--;
    if (reply.ok || (op === 'exists' && failed(reply, 'NO_NODE'))) watch.armed = true;
    this.#dropIfUnused(watch);
    return reply as Reply<Results[Op]>;
  }

  leave(watch: Watch, listener: WatchListener): void {
    watch.listeners.delete(listener);
    this.#dropIfUnused(watch);
  }

  dispatch(type: NodeEventType, path: string): void {
    const fired = [
      type === 'NodeChildrenChanged' ? undefined : this.#watches.data.get(path),
      type === 'NodeChildrenChanged' || type === 'NodeDeleted' ? this.#watches.children.get(path) : undefined,
    ].filter((watch) => watch !== undefined);
    for (const watch of fired) watch.armed = false;
    for (const listener of new Set(fired.flatMap((watch) => [...watch.listeners]))) listener(type, path);
  }

  #dropIfUnused({ kind, path, listeners, reads, armed }: Watch): void {
    if (listeners.size > 0 || reads > 0) return;
    this.#watches[kind].delete(path);
    // Never repeated: a server's watches die with the link, and the connection forgets this one either way.
    if (armed) void this.#sender.send({ op: 'removeWatches', path, kind });
  }
}
