import { defer, of, type Observable } from 'rxjs';
import { checkBoolean, checkOptions } from '../core/arguments.js';
import type { WriteOptions } from '../core/hold.js';
import { ownerless } from '../core/ownerless.js';
import { checkPath } from '../core/paths.js';
import type { Reader } from '../core/reader.js';
import type { CreateMode, Stat } from '../core/znode.js';
import { traceCalls } from '../trace/calls.js';
import {
  checkCreate,
  checkDelete,
  checkOperations,
  checkSetData,
  type Operation,
  type OperationResults,
} from './operations.js';
import type { ClientState } from './options.js';
import { PlainWriter } from './plain-writer.js';
import { deleteRecursively } from './recursive-delete.js';
import { errorOf } from './replies.js';
import { registerClient, Runtime, type CloseOptions } from './runtime.js';
import { querying } from './wait.js';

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
export interface CreateOptions extends WriteOptions {
  /** Default: `'persistent'`. */
  readonly mode?: CreateMode | undefined;
  /** Whether to create missing ancestors, as persistent nodes. Default: false. */
  readonly parents?: boolean | undefined;
}

/** What the options of `Client.setData` and `Client.delete` share. */
export interface VersionOptions extends WriteOptions {
  /** Fail with `BAD_VERSION` unless the node has this version. Default: any. */
  readonly version?: number | undefined;
}

/** The options of `Client.setData`. */
export interface SetDataOptions extends VersionOptions {
  /** Whether to create the node if it is missing, with its ancestors, as persistent nodes. Default: false. */
  readonly create?: boolean | undefined;
}

/** The options of `Client.delete`. */
export interface DeleteOptions extends VersionOptions {
  /** Whether to delete all that is below the node too. That is not atomic. Default: false. */
  readonly recursive?: boolean | undefined;
}

export async function readNode(reader: Reader, path: string): Promise<NodeData | null> {
  const found = await reader.read('getData', path);
  return found && { data: found.data, version: found.stat.version, stat: found.stat };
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
    if (!(runtime instanceof Runtime))
      throw new TypeError('a Client cannot be constructed: `await connect(...)` gives one');
    this.#runtime = runtime;
    this.state$ = ownerless(defer(() => (this.state === 'closed' ? of(this.state) : runtime.states)));
    registerClient(this, runtime);
    traceCalls(this, runtime, 'Client');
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
    const { mode, parents = false, ifHeld } = checkOptions(options, 'mode', 'parents', 'ifHeld');
    const create = checkCreate(this.#runtime, { path, data, mode });
    checkBoolean('parents', parents);
    const site = { runtime: this.#runtime, path };
    return PlainWriter.run(site, ifHeld, (writer) => writer.create(create, parents));
  }

  /** Reads a znode, or gives `null` if it is absent. */
  async getData(path: string): Promise<NodeData | null> {
    const site = { runtime: this.#runtime, path: checkPath(path) };
    return querying(site, (session) => readNode(session, site.path));
  }

  /** Replaces a znode's data, and gives its new metadata. With `version`, this is a compare-and-set. */
  async setData(path: string, data: string | Uint8Array, options?: SetDataOptions): Promise<Stat> {
    const { version, create = false, ifHeld } = checkOptions(options, 'version', 'create', 'ifHeld');
    const setData = checkSetData({ path, data, version });
    if (checkBoolean('create', create) && version !== undefined)
      throw new TypeError('a node that is missing has no version, so give either create or version');
    const site = { runtime: this.#runtime, path: setData.path };
    return PlainWriter.run(site, ifHeld, (writer) => writer.setData(setData, create));
  }

  /** Deletes a znode, which must have no children unless `recursive`. An absent one is the `ZooKeeperError` `NO_NODE`. */
  async delete(path: string, options?: DeleteOptions): Promise<void> {
    const { version, recursive = false, ifHeld } = checkOptions(options, 'version', 'recursive', 'ifHeld');
    const deletion = checkDelete({ path, version });
    if (checkBoolean('recursive', recursive) && deletion.path === '/')
      throw new RangeError("a recursive delete of '/' would delete everything; name a node below it");
    const site = { runtime: this.#runtime, path: deletion.path };
    await PlainWriter.run<unknown>(site, ifHeld, (writer) =>
      recursive ? deleteRecursively(writer, deletion) : writer.delete(deletion),
    );
  }

  /**
   * Commits all of the operations or none, and gives one result for each. If one is refused, the `ZooKeeperError`
   * has its `code`, `path` and `index`.
   */
  async transaction<const T extends readonly Operation[]>(
    operations: T,
    options?: WriteOptions,
  ): Promise<OperationResults<T>> {
    const { ifHeld } = checkOptions(options, 'ifHeld');
    const writes = checkOperations(this.#runtime, operations);
    const site = { runtime: this.#runtime, path: writes[0]?.path ?? '/' };
    return (await PlainWriter.run(site, ifHeld, (writer) =>
      writer.transaction(writes),
    )) as OperationResults<T>;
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
   * streams, and lets the process exit. A function that runs under a hold has a second to stop before that passes
   * on. It rejects only for a bad option, and calling it again does no harm.
   *
   * With `drain` it first waits up to that long for holds, running functions and writes to end. Meanwhile calls
   * from inside those functions work, and other waits reject with `ClosedError`. A plain `close()` ends the drain.
   */
  close(options?: CloseOptions): Promise<void> {
    return this.#runtime.close(options);
  }

  /** Closes the client at the end of an `await using` block. */
  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}
