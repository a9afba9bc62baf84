/** Writes requests as frames, with node-zookeeper-client's records. Nothing else imports that package. */
// oxlint-disable-next-line typescript/triple-slash-reference -- an ambient module cannot be imported
/// <reference path="./node-zookeeper-client.d.ts" />
import jute from 'node-zookeeper-client/lib/jute/index.js';
import type { Create, Read, Request, Write } from '../core/connection.js';
import type { Acl, Auth } from '../core/znode.js';
import {
  ALL_PERMISSIONS,
  CREATE_FLAGS,
  OP,
  PERMISSION_BITS,
  PERSISTENT_RECURSIVE,
  WATCHER_TYPE,
  XID,
} from './codes.js';
import type { WatchBatch } from './watches.js';

const { data, protocol } = jute;

interface JuteRecord {
  byteLength(): number;
  serialize(buffer: Buffer, offset: number): number;
}

/** The frame's length, the request id and the operation. */
const HEADER_BYTES = 12;
const END_OF_MULTI = encoded(new protocol.MultiHeader(-1, true, -1));
const STEP_HEADERS = new Map<number, JuteRecord>(
  Object.values(OP).map((op) => [op, encoded(new protocol.MultiHeader(op, false, -1))]),
);
const encodedAcls = new WeakMap<readonly Acl[], JuteRecord[]>();

export function requestFrame(xid: number, request: Request): Buffer {
  switch (request.op) {
    case 'create':
      return frame(xid, createOp(request, OP.create2), [writeRecord(request)]);
    case 'delete':
    case 'setData':
      return frame(xid, OP[request.op], [writeRecord(request)]);
    case 'getData':
      return frame(xid, OP.getData, [new protocol.GetDataRequest(request.path, request.watch)]);
    case 'exists':
      return frame(xid, OP.exists, [new protocol.ExistsRequest(request.path, request.watch)]);
    case 'getChildren':
      return frame(xid, OP.getChildren2, [new protocol.GetChildren2Request(request.path, request.watch)]);
    case 'multi':
      return frame(xid, OP.multi, multiRecords(request.writes));
    case 'multiRead':
      return frame(xid, OP.multiRead, [...request.reads.flatMap(readRecords), END_OF_MULTI]);
    // The package has no records for these, so each borrows one with the same fields.
    case 'sync':
    case 'getEphemerals':
      return frame(xid, OP[request.op], [new protocol.CreateResponse(request.path)]);
    case 'addWatch':
      return frame(xid, OP.addWatch, [new protocol.DeleteRequest(request.path, PERSISTENT_RECURSIVE)]);
    case 'removeWatches':
      return frame(xid, OP.removeWatches, [
        new protocol.DeleteRequest(request.path, WATCHER_TYPE[request.kind]),
      ]);
  }
}

export function connectFrame(zxid: bigint, timeoutMs: number, sessionId: bigint, password: Buffer): Buffer {
  const record = new protocol.ConnectRequest(0, long(zxid), timeoutMs, long(sessionId), password);
  // The last byte stays zero: a read-only server will not do.
  const bytes = Buffer.alloc(4 + record.byteLength() + 1);
  record.serialize(bytes, bytes.writeInt32BE(bytes.length - 4));
  return bytes;
}

export function authFrame({ scheme, credentials }: Auth): Buffer {
  // The secret stays out of Node's shared pool, which any small buffer exposes through `.buffer`.
  const secret = typeof credentials === 'string' ? new TextEncoder().encode(credentials) : credentials;
  const view = Buffer.from(secret.buffer, secret.byteOffset, secret.byteLength);
  return frame(XID.auth, OP.auth, [new protocol.AuthPacket(0, scheme, view)], 'alloc');
}

export function saslFrame(xid: number, token: string): Buffer {
  // A password can be guessed from the token, so that stays out of the pool too.
  const bytes = Buffer.alloc(4 + Buffer.byteLength(token));
  bytes.write(token, bytes.writeInt32BE(bytes.length - 4));
  return frame(xid, OP.sasl, [raw(bytes)], 'alloc');
}

export function setWatchesFrame(sinceZxid: bigint, batch: WatchBatch): Buffer {
  const record = new protocol.SetWatches(long(sinceZxid), batch.present, batch.absent, batch.children);
  return frame(XID.setWatches, OP.setWatches, [record]);
}

export function closeSessionFrame(xid: number): Buffer {
  return frame(xid, OP.closeSession, []);
}

function frame(
  xid: number,
  op: number,
  records: readonly JuteRecord[],
  allocation: 'alloc' | 'allocUnsafe' = 'allocUnsafe',
): Buffer {
  let size = HEADER_BYTES;
  for (const record of records) size += record.byteLength();
  const bytes = Buffer[allocation](size);
  bytes.writeInt32BE(size - 4, 0);
  bytes.writeInt32BE(xid, 4);
  bytes.writeInt32BE(op, 8);
  let offset = HEADER_BYTES;
  for (const record of records) offset += record.serialize(bytes, offset);
  return bytes;
}

/** Not the package's `Transaction`, which takes version 0 for "any version" and knows no containers. */
function multiRecords(writes: readonly Write[]): JuteRecord[] {
  const records: JuteRecord[] = [];
  for (const write of writes) {
    const op = write.op === 'create' ? createOp(write, OP.create) : OP[write.op];
    records.push(STEP_HEADERS.get(op)!, writeRecord(write));
  }
  records.push(END_OF_MULTI);
  return records;
}

/** Both reads have the same fields. */
function readRecords({ op, path }: Read): JuteRecord[] {
  return [STEP_HEADERS.get(OP[op])!, new protocol.GetDataRequest(path, false)];
}

function createOp({ mode }: Create, otherwise: number): number {
  return mode === 'container' ? OP.createContainer : otherwise;
}

function writeRecord(write: Write): JuteRecord {
  switch (write.op) {
    case 'create':
      return new protocol.CreateRequest(
        write.path,
        asBuffer(write.data),
        aclRecords(write.acl),
        CREATE_FLAGS[write.mode],
      );
    case 'delete':
      return new protocol.DeleteRequest(write.path, write.version);
    case 'setData':
      return new protocol.SetDataRequest(write.path, asBuffer(write.data), write.version);
    case 'check':
      return new protocol.CheckVersionRequest(write.path, write.version);
  }
}

/** jute silently writes anything but a `Buffer` as no data at all. */
function asBuffer(value: Uint8Array): Buffer {
  return Buffer.isBuffer(value) ? value : Buffer.from(value);
}

/** jute measures a nested record again at every level, with regexes, so each ACL is encoded only once. */
function aclRecords(acl: readonly Acl[]): JuteRecord[] {
  let records = encodedAcls.get(acl);
  if (!records) {
    records = acl.map(aclRecord).map(encoded);
    encodedAcls.set(acl, records);
  }
  return records;
}

function encoded(record: JuteRecord): JuteRecord {
  const bytes = Buffer.alloc(record.byteLength());
  record.serialize(bytes, 0);
  return raw(bytes);
}

function raw(bytes: Buffer): JuteRecord {
  return {
    byteLength: () => bytes.length,
    serialize: (buffer, offset) => (buffer.set(bytes, offset), bytes.length),
  };
}

function aclRecord({ scheme, id, permissions }: Acl): JuteRecord {
  const bits = permissions?.reduce((sum, name) => sum | PERMISSION_BITS[name], 0) ?? ALL_PERMISSIONS;
  return new data.ACL(bits, new data.Id(scheme, id));
}

function long(value: bigint): Buffer {
  const bytes = Buffer.alloc(8);
  bytes.writeBigInt64BE(value);
  return bytes;
}
