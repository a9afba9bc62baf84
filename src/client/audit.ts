/** Notices that a node which we hold has been deleted from outside. The heartbeat carries the checks. */
import type { Reply, Write } from '../core/connection.js';
import { textBytes } from '../core/packet-size.js';
import type { Undo } from '../core/undo.js';
import { ANY_VERSION } from '../core/znode.js';
import { failed } from './replies.js';

const BATCH_BYTES = 32 * 1024;
const STEP_BYTES = 13;

export class Audit {
  readonly #held = new Map<string, () => void>();
  readonly #chrootBytes: number;
  readonly #exists: (path: string) => Promise<Reply<unknown>>;

  constructor(chroot: string, exists: (path: string) => Promise<Reply<unknown>>) {
    this.#chrootBytes = Buffer.byteLength(chroot);
    this.#exists = exists;
  }

  /** Undo this before deleting the node. */
  add(path: string, onDeleted: () => void): Undo {
    this.#held.set(path, onDeleted);
    return () => void this.#held.delete(path);
  }

  /** The steps of as many multis as it takes to check every node, and of at least one. */
  batches(): Write[][] {
    const batches: Write[][] = [[]];
    let bytes = 0;
    for (const path of this.#held.keys()) {
      if (bytes > BATCH_BYTES) {
        batches.push([]);
        bytes = 0;
      }
      bytes += STEP_BYTES + this.#chrootBytes + textBytes(path);
      batches.at(-1)!.push({ op: 'check', path, version: ANY_VERSION });
    }
    return batches;
  }

  /** A multi stops at its first failure, so the steps after that are looked at one by one. */
  review(batch: readonly Write[], reply: Reply<unknown>): void {
    if (reply.ok || reply.step === undefined) return;
    const judge = (path: string, found: Reply<unknown>): void => {
      if (failed(found, 'NO_NODE')) this.#held.get(path)?.();
    };
    judge(batch[reply.step]!.path, reply);
    for (const { path } of batch.slice(reply.step + 1))
      if (this.#held.has(path)) void this.#exists(path).then((found) => judge(path, found));
  }
}
