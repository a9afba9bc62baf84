/** Reads a client's frames, as a server does. It knows the operations that src/wire sends, and throws on others. */
import type { Read, Request, Write } from '../../core/connection.js';
import { PERMISSIONS, type Acl, type CreateMode } from '../../core/znode.js';
import { ALL_PERMISSIONS, CREATE_FLAGS, OP, PERMISSION_BITS, WATCHER_TYPE } from '../../wire/codes.js';
import type { FrameReader } from '../../wire/reader.js';
import type { Hello, ToServer } from './messages.js';

const MODES = byNumber<CreateMode>(CREATE_FLAGS);
const WATCH_KINDS = byNumber(WATCHER_TYPE);

export function decodeHello(frame: FrameReader): Hello {
  frame.int();
  return { kind: 'handshake', zxid: frame.long(), timeoutMs: frame.int(), sessionId: frame.long() };
}

export function decode(frame: FrameReader): ToServer {
  const xid = frame.int();
  const op = frame.int();
  if (op === OP.closeSession) return { kind: 'closeSession', xid };
  if (op === OP.auth) {
    frame.int();
    return { kind: 'auth', xid, auth: { scheme: frame.string(), credentials: frame.buffer() } };
  }
  if (op === OP.setWatches) {
    const sinceZxid = frame.long();
    const batch = { present: frame.strings(), absent: frame.strings(), children: frame.strings() };
    return { kind: 'setWatches', xid, watches: { sinceZxid, batches: [batch] } };
  }
  const request = readRequest(op, frame);
  frame.finish();
  return { kind: 'request', xid, request };
}

function readRequest(op: number, frame: FrameReader): Request {
  switch (op) {
    case OP.getData:
      return { op: 'getData', path: frame.string(), watch: frame.boolean() };
    case OP.exists:
      return { op: 'exists', path: frame.string(), watch: frame.boolean() };
    case OP.getChildren2:
      return { op: 'getChildren', path: frame.string(), watch: frame.boolean() };
    case OP.multi:
      return { op: 'multi', writes: readSteps(frame, readStep) };
    case OP.multiRead:
      return { op: 'multiRead', reads: readSteps(frame, readRead) };
    case OP.sync:
      return { op: 'sync', path: frame.string() };
    case OP.getEphemerals:
      return { op: 'getEphemerals', path: frame.string() };
    case OP.addWatch: {
      const path = frame.string();
      frame.int();
      return { op: 'addWatch', path };
    }
    case OP.removeWatches:
      return { op: 'removeWatches', path: frame.string(), kind: WATCH_KINDS.get(frame.int())! };
    default:
      return readWrite(op, frame);
  }
}

function readSteps<T>(frame: FrameReader, read: (op: number, frame: FrameReader) => T): T[] {
  for (const steps: T[] = []; ;) {
    const op = frame.int();
    const isEnd = frame.boolean();
    frame.int();
    if (isEnd) return steps;
    steps.push(read(op, frame));
  }
}

function readRead(op: number, frame: FrameReader): Read {
  const path = frame.string();
  frame.boolean();
  return { op: op === OP.getData ? 'getData' : 'getChildren', path };
}

function readStep(op: number, frame: FrameReader): Write {
  return op === OP.check ? { op: 'check', path: frame.string(), version: frame.int() } : readWrite(op, frame);
}

function readWrite(op: number, frame: FrameReader): Exclude<Write, { op: 'check' }> {
  const path = frame.string();
  if (op === OP.delete) return { op: 'delete', path, version: frame.int() };
  if (op === OP.setData) return { op: 'setData', path, data: frame.buffer(), version: frame.int() };
  if (op !== OP.create && op !== OP.create2 && op !== OP.createContainer)
    throw new Error(`The simulated server does not know operation ${op}`);
  return { op: 'create', path, data: frame.buffer(), acl: readAcl(frame), mode: MODES.get(frame.int())! };
}

function readAcl(frame: FrameReader): Acl[] {
  const acl: Acl[] = [];
  for (let left = frame.int(); left > 0; left--) {
    const bits = frame.int();
    const who = { scheme: frame.string(), id: frame.string() };
    if (bits === ALL_PERMISSIONS) acl.push(who);
    else acl.push({ ...who, permissions: PERMISSIONS.filter((name) => bits & PERMISSION_BITS[name]) });
  }
  return acl;
}

function byNumber<Name extends string>(numbers: Readonly<Record<Name, number>>): Map<number, Name> {
  return new Map((Object.keys(numbers) as Name[]).map((name) => [numbers[name], name]));
}
