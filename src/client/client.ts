import { defer, of, type Observable } from 'rxjs';
import {
  checkBoolean,
  checkBytes,
  checkInteger,
  checkOptions,
  MIN_INT,
  wantedText,
} from '../core/arguments.js';
import type { ReplyTo, Request } from '../core/connection.js';
import { outcomeUnknown, ZooKeeperError } from '../core/errors.js';
import { ownerless } from '../core/ownerless.js';
import { checkPath, parentOf } from '../core/paths.js';
import type { Reader } from '../core/reader.js';
import { ANY_VERSION, MAX_DATA_BYTES, type CreateMode, type Stat } from '../core/znode.js';
import type { ClientState } from './options.js';
import { errorOf, failed, valueOf } from './replies.js';
import { registerClient, type Runtime } from './runtime.js';
import type { Site } from './site.js';
import { creation, ensureBranch, replacement } from './tree.js';
import { calling, querying, type Wait } from './wait.js';
import { writeOnce } from './write-once.js';

/** A znode's contents. */
export interface NodeData {
  /** Its bytes; empty if it has none. */
  readonly data: Buffer;
  /** The version to pass to `setData` or `delete`, to act only if nobody has written since. */
  readonly version: number;
  /** Its metadata. */
  readonly stat: Stat;
}

/** The options of `Client.create`. */
export interface CreateOptions {
  /** Default: `'persistent'`. */
  readonly mode?: CreateMode | undefined;
  /** Whether to create missing ancestors, as persistent nodes. Default: false. */
  readonly parents?: boolean | undefined;
}

/** The options of `Client.setData` and `Client.delete`. */
export interface VersionOptions {
  /** Fail with `BAD_VERSION` unless the node has this version. Default: any. */
  readonly version?: number | undefined;
}

const MODES = ['persistent', 'ephemeral', 'persistentSequential', 'ephemeralSequential', 'container'];

export async function readNode(reader: Reader, path: string): Promise<NodeData | null> {
  const found = await reader.read('getData', path);
  return found && { data: found.data, version: found.stat.version, stat: found.stat };
}

function versionOf(options: VersionOptions | undefined): number {
  const { version = ANY_VERSION } = checkOptions(options, 'version');
  return checkInteger('version', version, MIN_INT);
}

/**
 * A link to an ensemble, from `connect`. One is enough for a process.
 *
 * Its calls on plain znodes wait out an outage of up to one session timeout. A read whose reply is lost is
 * repeated. A write whose reply is lost is not, and rejects with `OutcomeUnknownError`.
 */
export class Client implements AsyncDisposable {
  /** The current state, then each change. It completes after `'closed'`. */
  readonly state$: Observable<ClientState>;
  readonly #runtime: Runtime;

  /** @internal */
  constructor(runtime: Runtime) {
    this.#runtime = runtime;
    this.state$ = ownerless(defer(() => (this.state === 'closed' ? of(this.state) : runtime.states)));
    registerClient(this, runtime);
  }

  /** The state of the link and the session. */
  get state(): ClientState {
    return this.#runtime.states.value;
  }

  /** How this client appears to others. */
  get name(): string {
    return this.#runtime.settings.name;
  }

  /** The session timeout that the server granted, in milliseconds. */
  get sessionTimeout(): number {
    return this.#runtime.session.timeoutMs;
  }

  /** Creates a znode and gives its path, which for a sequential node ends in its number. */
  async create(path: string, data: string | Uint8Array = '', options?: CreateOptions): Promise<string> {
    const { mode = 'persistent', parents = false } = checkOptions(options, 'mode', 'parents');
    if (!MODES.includes(mode)) throw new RangeError(wantedText('mode', `one of ${MODES.join(', ')}`, mode));
    checkBoolean('parents', parents);
    const runtime = this.#runtime;
    const checked = checkPath(path);
    // To ZooKeeper, a sequential '/jobs/' means a child of /jobs that is named by its number alone.
    const target = mode.endsWith('Sequential') ? path : checked;
    const request = creation(runtime, target, mode, checkBytes('data', data, MAX_DATA_BYTES));
    const parent = parentOf(target);
    const { chroot } = runtime.settings;
    const site = { runtime, path };
    return calling(site, async (wait) => {
      for (;;) {
        const reply = await write(site, request, wait);
        // A chroot that has been deleted is made again, as `connect` would.
        const mayMakeParent = parent === '/' ? chroot !== '' : parents;
        if (!failed(reply, 'NO_NODE') || !mayMakeParent) return valueOf(reply, path).path;
        const branch = parent === '/' ? chroot : chroot + parent;
        await wait.read(wait.inSession((session) => ensureBranch(runtime, session, branch)));
      }
    });
  }

  /** Reads a znode, or gives `null` if it is absent. */
  async getData(path: string): Promise<NodeData | null> {
    const site = { runtime: this.#runtime, path: checkPath(path) };
    return querying(site, (session) => readNode(session, site.path));
  }

  /** Replaces a znode's data, and gives its new metadata. With `version`, this is a compare-and-set. */
  async setData(path: string, data: string | Uint8Array, options?: VersionOptions): Promise<Stat> {
    const site = { runtime: this.#runtime, path: checkPath(path) };
    const bytes = checkBytes('data', data, MAX_DATA_BYTES);
    const version = versionOf(options);
    const writes = version === ANY_VERSION ? [] : replacement(site.path, bytes, version);
    return calling(site, async (wait) => {
      if (writes.length > 1)
        return valueOf(await write(site, { op: 'multi', writes }, wait), site.path).at(-1)!.stat!;
      const reply = await write(site, { op: 'setData', path: site.path, data: bytes, version }, wait);
      if (failed(reply, 'NO_AUTH')) await refuseIfFolder(site, wait);
      return valueOf(reply, site.path);
    });
  }

  /** Deletes a znode that has no children. An absent one is the `ZooKeeperError` `NO_NODE`. */
  async delete(path: string, options?: VersionOptions): Promise<void> {
    const site = { runtime: this.#runtime, path: checkPath(path) };
    const request = { op: 'delete', path: site.path, version: versionOf(options) } as const;
    valueOf(await calling(site, (wait) => write(site, request, wait)), site.path);
  }

  /** Gives a znode's metadata, or `null` if it is absent. */
  async exists(path: string): Promise<Stat | null> {
    const site = { runtime: this.#runtime, path: checkPath(path) };
    return querying(site, (session) => session.read('exists', site.path));
  }

  /** Gives the sorted names of a znode's children. An absent node is the `ZooKeeperError` `NO_NODE`. */
  async getChildren(path: string): Promise<string[]> {
    const site = { runtime: this.#runtime, path: checkPath(path) };
    const found = await querying(site, (session) => session.read('getChildren', site.path));
    if (!found) throw errorOf({ ok: false, code: 'NO_NODE' }, site.path);
    return found.children.sort();
  }

  /**
   * Aborts this client's holds and gives them up, rejects its waiters with `ClosedError`, completes its
   * streams, and lets the process exit. It never rejects, and calling it again does no harm.
   */
  close(): Promise<void> {
    return this.#runtime.close();
  }

  /** Closes the client at the end of an `await using` block. */
  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}

/** A plain node has no room for a receipt, so a lost reply leaves the outcome unknown. */
async function write<R extends Request>(site: Site, request: R, wait: Wait): Promise<ReplyTo<R>> {
  for (;;) {
    const outcome = await wait.outcome(
      wait.inSession((session) => writeOnce(site, session, { ...request, inOrder: true })),
    );
    if (outcome.is === 'applied') return { ok: true, value: outcome.value };
    if (outcome.is === 'refused') return outcome.failure;
    if (outcome.is === 'unknown') throw outcomeUnknown(site.path, site.runtime.recentFailure());
  }
}

/** The containers that the library makes have an ACL that lets nobody write. No stat tells them from other nodes. */
async function refuseIfFolder(site: Site, wait: Wait): Promise<void> {
  const stat = await wait.query((session) => session.read('exists', site.path)).catch(() => null);
  if (stat?.version !== 0 || stat.dataLength > 0 || stat.cversion === 0) return;
  throw new ZooKeeperError(
    'NO_AUTH',
    "the ACL does not allow this write. If the node was made as a primitive's folder, it is a container, which ZooKeeper removes with its data once it is empty: create it before the primitive's first use, or keep the data in another node (NO_AUTH)",
    site,
  );
}
