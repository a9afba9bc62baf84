/**
 * A session's watches. The server keeps one per path and kind, so it is removed only with its last follower.
 *
 * Before ZooKeeper 3.9.0, a tree's recursive watch and the one-shot watches on its root displace each other, and
 * removing the data watch removes the tree's. So while a path has a tree, its data watch is neither set nor removed:
 * the tree's events stand in for it. Setting or removing a tree's watch may cost the root its other watches, and
 * their followers are told to read again.
 */
import type { Reply, Request, Results, WatchKind } from '../core/connection.js';
import { parentOf } from '../core/paths.js';
import type { ReadOp } from '../core/reader.js';
import type { NodeEventType } from '../core/znode.js';
import { failed } from './replies.js';

/** Must not throw. */
export type WatchListener = (type: NodeEventType, path: string) => void;

export interface Follower {
  readonly notified: WatchListener;
  /** The watch may be gone, and may have missed a change. */
  displaced(): void;
}

export interface Watch {
  readonly kind: WatchKind | 'tree';
  readonly path: string;
  readonly followers: Set<Follower>;
  /** The server may have this watch. Erring towards true costs one needless removal. */
  armed: boolean;
  reads: number;
}

interface Sender {
  send(request: Request): Promise<Reply<unknown>>;
  request(request: Request): Promise<Reply<unknown>>;
}

export class WatchRegistry {
  readonly #sender: Sender;
  readonly #watches: Record<Watch['kind'], Map<string, Watch>> = {
    data: new Map(),
    children: new Map(),
    tree: new Map(),
  };

  constructor(sender: Sender) {
    this.#sender = sender;
  }

  /** Take it before the read is sent, and listen: an event can overtake the reply's continuation. */
  watchFor(op: ReadOp, path: string): Watch {
    return this.#watch(op === 'getChildren' ? 'children' : 'data', path);
  }

  treeAt(path: string): Watch {
    return this.#watch('tree', path);
  }

  async arm<Op extends ReadOp>(op: Op, watch: Watch): Promise<Reply<Results[Op]>> {
    const request = { op, path: watch.path, watch: !this.#isCovered(watch) } as Request;
    watch.reads++;
    const reply = await this.#sender.request(request);
    watch.reads--;
    if (reply.ok || (op === 'exists' && failed(reply, 'NO_NODE'))) watch.armed = true;
    this.#dropIfUnused(watch);
    return reply as Reply<Results[Op]>;
  }

  async armTree(tree: Watch): Promise<Reply<unknown>> {
    tree.reads++;
    const reply = await this.#sender.request({ op: 'addWatch', path: tree.path });
    tree.reads--;
    // The data watch too: on a new link, its read may have gone out ahead of this.
    this.#displace(tree.path);
    this.#dropIfUnused(tree);
    return reply;
  }

  leave(watch: Watch, follower: Follower): void {
    watch.followers.delete(follower);
    this.#dropIfUnused(watch);
  }

  dispatch(type: NodeEventType, path: string): void {
    const { data, children, tree } = this.#watches;
    const isOfChildren = type === 'NodeChildrenChanged';
    const followers = new Set<Follower>();
    const fire = (watch: Watch | undefined): void => {
      if (!watch) return;
      if (watch.kind !== 'tree') watch.armed = false;
      for (const follower of watch.followers) followers.add(follower);
    };
    if (!isOfChildren) fire(data.get(path));
    if (isOfChildren || type === 'NodeDeleted') fire(children.get(path));
    for (let above = path; tree.size > 0 && !isOfChildren; above = parentOf(above)) {
      fire(tree.get(above));
      if (above === '/') break;
    }
    for (const follower of followers) follower.notified(type, path);
  }

  #watch(kind: Watch['kind'], path: string): Watch {
    let watch = this.#watches[kind].get(path);
    if (!watch) {
      watch = { kind, path, followers: new Set(), armed: false, reads: 0 };
      this.#watches[kind].set(path, watch);
    }
    return watch;
  }

  #isCovered({ kind, path }: Watch): boolean {
    return kind === 'data' && this.#watches.tree.has(path);
  }

  #displace(path: string): void {
    for (const kind of ['data', 'children'] as const)
      for (const follower of this.#watches[kind].get(path)?.followers ?? []) follower.displaced();
  }

  /** A removal is never repeated: a server's watches die with the link, and the connection forgets this one either way. */
  #dropIfUnused(watch: Watch): void {
    const { kind, path, followers, reads, armed } = watch;
    if (followers.size > 0 || reads > 0) return;
    this.#watches[kind].delete(path);
    if (kind === 'tree') {
      // The one kind that removes it on every release.
      void this.#sender.send({ op: 'removeWatches', path, kind: 'any' });
      this.#displace(path);
    } else if (armed && !this.#isCovered(watch)) void this.#sender.send({ op: 'removeWatches', path, kind });
  }
}
