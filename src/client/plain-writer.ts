/** One call's writes to plain znodes. Such a node has no room for a receipt, so a lost reply leaves the outcome unknown. */
import type { Create, Failure, Reply, Request, Write } from '../core/connection.js';
import { outcomeUnknown, ZooKeeperError } from '../core/errors.js';
import type { Hold } from '../core/hold.js';
import { parentOf } from '../core/paths.js';
import { ANY_VERSION, NO_DATA, type Stat } from '../core/znode.js';
import { guarding, type Guard } from './guard.js';
import type { Delete, SetData } from './operations.js';
import { errorOf, failed, valueOf } from './replies.js';
import type { Site } from './site.js';
import { creation, ensureBranch, isThere, replacement } from './tree.js';
import { calling, type Wait } from './wait.js';
import { writeOnce } from './write-once.js';

interface Result {
  readonly path?: string;
  readonly stat?: Stat;
}

export class PlainWriter {
  readonly site: Site;
  readonly wait: Wait;
  readonly #guard: Guard | undefined;

  private constructor(site: Site, wait: Wait, guard: Guard | undefined) {
    this.site = site;
    this.wait = wait;
    this.#guard = guard;
  }

  static run<T>(site: Site, ifHeld: Hold | undefined, body: (writer: PlainWriter) => Promise<T>): Promise<T> {
    const call = (guard?: Guard): Promise<T> =>
      calling(site, (wait) => body(new PlainWriter(site, wait, guard)));
    return ifHeld === undefined ? call() : guarding(site, ifHeld, call);
  }

  async create(create: Create, withParents: boolean): Promise<string> {
    return valueOf(await this.#creating([create], withParents), this.site.path)[0]!.path!;
  }

  async setData(setData: SetData, mayCreate: boolean): Promise<Stat> {
    const { runtime, path } = this.site;
    // Before ZooKeeper 3.8.2, a create that is part of a multi gives no stat.
    const create = this.#guard
      ? [creation(runtime, path, 'persistent'), setData]
      : [creation(runtime, path, 'persistent', setData.data)];
    for (;;) {
      let reply = await this.commit([setData]);
      if (failed(reply, 'NO_AUTH')) await this.#refuseIfFolder();
      if (mayCreate && failed(reply, 'NO_NODE')) reply = await this.#creating(create, true);
      if (!failed(reply, 'NODE_EXISTS')) return valueOf(reply, path).at(-1)!.stat!;
    }
  }

  async delete(deletion: Delete): Promise<void> {
    valueOf(await this.commit([deletion]), this.site.path);
  }

  async transaction(writes: readonly Write[]): Promise<(string | Stat | undefined)[]> {
    const reply = await this.commit(writes);
    if (reply.ok) return reply.value.map(({ path, stat }) => path ?? stat);
    const error = errorOf(reply, writes[reply.step ?? 0]?.path ?? this.site.path);
    throw reply.step === undefined ? error : Object.assign(error, { index: reply.step });
  }

  /** Commits the writes together. The results, and a failure's `step`, go by the places of `writes`. */
  async commit(writes: readonly Write[]): Promise<Reply<Result[]>> {
    const { site, wait } = this;
    const parts = writes.map((write) =>
      write.op === 'setData' && write.version !== ANY_VERSION
        ? replacement(write.path, write.data, write.version)
        : [write],
    );
    const origins = parts.flatMap((part, index) => part.map(() => index));
    for (;;) {
      let checks: Write[] = [];
      let request!: Request;
      const outcome = await wait.outcome(
        wait.inSession((session) => {
          checks = this.#guard?.checks() ?? [];
          request = requestFor([...checks, ...parts.flat()]);
          return writeOnce(site, session, { ...request, inOrder: true });
        }),
      );
      if (outcome.is === 'unknown') throw outcomeUnknown(site.path, site.runtime.recentFailure());
      if (outcome.is === 'dropped') continue;
      if (outcome.is === 'applied') {
        const results = resultsOf(request, outcome.value).slice(checks.length);
        return { ok: true, value: results.filter((_, step) => origins[step] !== origins[step + 1]) };
      }
      const { code, step }: Failure =
        request.op === 'multi' ? outcome.failure : { ...outcome.failure, step: 0 };
      if (step !== undefined && step < checks.length) throw this.#guard!.refused(outcome.failure, step);
      return step === undefined ? outcome.failure : { ok: false, code, step: origins[step - checks.length]! };
    }
  }

  /** Commits writes of which the first is a create. */
  async #creating(writes: readonly Write[], withParents: boolean): Promise<Reply<Result[]>> {
    const { runtime } = this.site;
    const { chroot, parentAcl } = runtime.settings;
    const parent = parentOf(writes[0]!.path);
    // A chroot that has been deleted is made again, as `connect` would.
    const mayMakeParent = parent === '/' ? chroot !== '' : withParents;
    for (let ancestors: Write[] = []; ;) {
      const reply = await this.commit([...ancestors, ...writes]);
      if (reply.ok) return { ok: true, value: reply.value.slice(ancestors.length) };
      const hasRaced = reply.code === 'NODE_EXISTS' && reply.step! < ancestors.length;
      if (!hasRaced && (reply.code !== 'NO_NODE' || !mayMakeParent)) return reply;
      await this.wait.read(
        this.wait.inSession(async (session) => {
          if (!this.#guard) return ensureBranch(runtime, session, parent === '/' ? chroot : chroot + parent);
          // They go in the guarded multi, so that a refusal leaves none of them.
          ancestors = [];
          for (let path = parent; path !== '/' && !(await isThere(session, path)); path = parentOf(path))
            ancestors.unshift({ op: 'create', path, data: NO_DATA, mode: 'persistent', acl: parentAcl });
          return true;
        }),
      );
    }
  }

  /** The containers that the library makes have an ACL that lets nobody write. No stat tells them from other nodes. */
  async #refuseIfFolder(): Promise<void> {
    const { site, wait } = this;
    const stat = await wait.query((session) => session.read('exists', site.path)).catch(() => null);
    if (stat?.version !== 0 || stat.dataLength > 0 || stat.cversion === 0) return;
    throw new ZooKeeperError(
      'NO_AUTH',
      "the ACL does not allow this write. If the node was made as a primitive's folder, it is a container, which ZooKeeper removes with its data once it is empty: create it before the primitive's first use, or keep the data in another node (NO_AUTH)",
      site,
    );
  }
}

function requestFor(steps: Write[]): Request {
  const [first] = steps;
  return steps.length === 1 && first!.op !== 'check' ? first! : { op: 'multi', writes: steps };
}

function resultsOf({ op }: Request, value: unknown): readonly Result[] {
  if (op === 'multi') return value as Result[];
  return [op === 'setData' ? { stat: value as Stat } : ((value as Result | undefined) ?? {})];
}
