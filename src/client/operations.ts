/** Users' writes to plain znodes, checked and turned into steps. */
import { checkBytes, checkFields, checkInteger, MIN_INT, wanted, wantedText } from '../core/arguments.js';
import type { Create, Write } from '../core/connection.js';
import { checkPath } from '../core/paths.js';
import { ANY_VERSION, MAX_DATA_BYTES, type CreateMode, type Stat } from '../core/znode.js';
import type { Runtime } from './runtime.js';
import { bytesOf, creation } from './tree.js';

/** One step of `Client.transaction`. */
export type Operation =
  | {
      /** Fails the transaction unless the node is there, at `version`. */
      readonly op: 'check';
      /** The node to check. */
      readonly path: string;
      /** Default: any. */
      readonly version?: number | undefined;
    }
  | {
      /** Makes a node, whose parent must be there. */
      readonly op: 'create';
      /** The node to make. A sequential mode appends a number. */
      readonly path: string;
      /** Default: empty. */
      readonly data?: string | Uint8Array | undefined;
      /** Default: `'persistent'`. */
      readonly mode?: CreateMode | undefined;
    }
  | {
      /** Replaces a node's data. */
      readonly op: 'setData';
      /** The node to write. */
      readonly path: string;
      /** Text is stored as UTF-8. */
      readonly data: string | Uint8Array;
      /** The version that the node must have. Default: any. */
      readonly version?: number | undefined;
    }
  | {
      /** Deletes a node that has no children. */
      readonly op: 'delete';
      /** The node to delete. */
      readonly path: string;
      /** The version that the node must have. Default: any. */
      readonly version?: number | undefined;
    };

/** What a transaction gives: the path for each `create`, the `Stat` for each `setData`, and `undefined` for the rest. */
export type OperationResults<T extends readonly Operation[]> = {
  -readonly [I in keyof T]: (Record<'create', string> &
    Record<'setData', Stat> &
    Record<'check' | 'delete', undefined>)[T[I]['op']];
};

export type SetData = Extract<Write, { op: 'setData' }>;
export type Delete = Extract<Write, { op: 'delete' }>;
type Fields<Op> = Omit<Extract<Operation, { op: Op }>, 'op'>;

const MODES = ['persistent', 'ephemeral', 'persistentSequential', 'ephemeralSequential', 'container'];
const FIELDS = new Map([
  ['check', ['version']],
  ['create', ['data', 'mode']],
  ['setData', ['data', 'version']],
  ['delete', ['version']],
]);
/** Each result may take 77 bytes, and a reply must fit a packet too. */
const MAX_OPERATIONS = 10_000;

function checkVersion(version: unknown = ANY_VERSION): number {
  return checkInteger('version', version, MIN_INT);
}

export function checkCreate(
  runtime: Runtime,
  { path, data = '', mode = 'persistent' }: Fields<'create'>,
): Create {
  if (!MODES.includes(mode)) throw new RangeError(wantedText('mode', `one of ${MODES.join(', ')}`, mode));
  const checked = checkPath(path);
  // To ZooKeeper, a sequential '/jobs/' means a child of /jobs that is named by its number alone.
  const target = mode.endsWith('Sequential') ? path : checked;
  return creation(runtime, target, mode, checkBytes('data', data, MAX_DATA_BYTES));
}

export function checkSetData({ path, data, version }: Fields<'setData'>): SetData {
  return {
    op: 'setData',
    path: checkPath(path),
    data: checkBytes('data', data, MAX_DATA_BYTES),
    version: checkVersion(version),
  };
}

export function checkDelete({ path, version }: Fields<'delete'>): Delete {
  return { op: 'delete', path: checkPath(path), version: checkVersion(version) };
}

function checkOperation(runtime: Runtime, operation: Operation): Write {
  const fields = FIELDS.get(operation?.op);
  if (!fields)
    throw new TypeError(wantedText('op', `one of ${[...FIELDS.keys()].join(', ')}`, operation?.op));
  checkFields(`a ${operation.op}`, operation, ['op', 'path', ...fields]);
  if (operation.op === 'create') return checkCreate(runtime, operation);
  return operation.op === 'setData'
    ? checkSetData(operation)
    : { ...checkDelete(operation), op: operation.op };
}

export function checkOperations(runtime: Runtime, operations: readonly Operation[]): Write[] {
  if (!Array.isArray(operations)) throw new TypeError(wanted('operations', 'an array', operations));
  if (operations.length > MAX_OPERATIONS)
    throw new RangeError(`a transaction may have ${MAX_OPERATIONS} operations, but got ${operations.length}`);
  let bytes = 0;
  return Array.from(operations, (operation: Operation, index) => {
    try {
      const write = checkOperation(runtime, operation);
      if ((bytes += bytesOf(runtime, write)) <= MAX_DATA_BYTES) return write;
      throw new RangeError(`a transaction may have ${MAX_DATA_BYTES} bytes in all, and this one passes that`);
    } catch (error) {
      const Kind = error instanceof RangeError ? RangeError : TypeError;
      throw new Kind(`operations[${index}]: ${(error as Error).message}`);
    }
  });
}
