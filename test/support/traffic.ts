/** Makes sense of the frames that pass between a client and a server. */
import type { Socket } from 'node:net';
import type { NodeEventType } from '../../src/core/znode.js';
import { EVENT_TYPES } from '../../src/wire/codes.js';
import { FrameReader } from '../../src/wire/reader.js';

const OP_NAMES = {
  1: 'create',
  2: 'delete',
  3: 'exists',
  4: 'getData',
  5: 'setData',
  8: 'getChildren',
  9: 'sync',
  11: 'ping',
  12: 'getChildren',
  13: 'check',
  14: 'multi',
  15: 'create',
  18: 'removeWatches',
  19: 'create',
  22: 'multiRead',
  100: 'auth',
  101: 'setWatches',
  102: 'sasl',
  103: 'getEphemerals',
  106: 'addWatch',
  [-11]: 'closeSession',
} as const;

export type OpName = (typeof OP_NAMES)[keyof typeof OP_NAMES] | 'connect' | 'other';

export interface Step {
  readonly op: OpName;
  /** Empty for a request that has none. */
  readonly path: string;
}

export interface SeenRequest extends Step {
  readonly xid: number;
  /** The steps of a `multi` or a `multiRead`. */
  readonly steps: readonly Step[];
  readonly watch: boolean;
  /** A `multi` that only checks, which a query's fence is too; a ping;, or a `sync` of `/`. */
  readonly heartbeat: boolean;
  /** Whether it tries to change a node. */
  readonly write: boolean;
  /** A heartbeat, or part of setting a link up or down: not the cost of any one operation. */
  readonly upkeep: boolean;
  readonly bytes: number;
}

export interface SeenEvent {
  readonly type: NodeEventType;
  readonly path: string;
}

const READS: readonly OpName[] = ['exists', 'getData', 'getChildren'];
const WRITES: readonly OpName[] = ['create', 'delete', 'setData'];
const PATHLESS: readonly OpName[] = [
  'connect',
  'auth',
  'sasl',
  'setWatches',
  'getEphemerals',
  'closeSession',
  'ping',
];

const opName = (code: number): OpName => (OP_NAMES as Record<number, OpName>)[code] ?? 'other';

/** Calls `onFrame` with each frame, length included. */
export function onFrames(socket: Socket, onFrame: (frame: Buffer) => void): void {
  let unread: Buffer = Buffer.alloc(0);
  socket.on('data', (chunk: Buffer) => {
    unread = unread.length === 0 ? chunk : Buffer.concat([unread, chunk]);
    while (unread.length >= 4 && unread.length >= 4 + unread.readUInt32BE(0)) {
      const frame = unread.subarray(0, 4 + unread.readUInt32BE(0));
      unread = unread.subarray(frame.length);
      onFrame(frame);
    }
  });
}

/** The first frame of a link is the handshake, which has no header. */
export function describeRequest(frame: Buffer, first: boolean): SeenRequest {
  const reader = new FrameReader(frame, 4);
  const xid = first ? 0 : reader.int();
  const op = first ? 'connect' : opName(reader.int());
  const hasSteps = op === 'multi' || op === 'multiRead';
  const path = PATHLESS.includes(op) || hasSteps || op === 'other' ? '' : reader.string();
  const steps = hasSteps ? readSteps(reader) : [];
  const heartbeat =
    op === 'ping' ||
    (op === 'multi' && steps.every((step) => step.op === 'check')) ||
    (op === 'sync' && path === '/');
  return {
    op,
    path,
    xid,
    steps,
    watch: READS.includes(op) && reader.boolean(),
    heartbeat,
    write: WRITES.includes(op) || steps.some((step) => WRITES.includes(step.op)),
    upkeep: heartbeat || PATHLESS.includes(op),
    bytes: frame.length,
  };
}

function readSteps(reader: FrameReader): Step[] {
  const steps: Step[] = [];
  for (;;) {
    const op = opName(reader.int());
    if (reader.boolean()) return steps;
    reader.int();
    steps.push({ op, path: reader.string() });
    if (op === 'create' || op === 'setData') reader.buffer();
    for (let acls = op === 'create' ? reader.int() : 0; acls > 0; acls--) {
      reader.int();
      reader.string();
      reader.string();
    }
    if (READS.includes(op)) reader.boolean();
    else reader.int();
  }
}

export function describeEvent(frame: Buffer): SeenEvent | undefined {
  const reader = new FrameReader(frame, 20);
  const type = EVENT_TYPES.get(reader.int());
  reader.int();
  return type && { type, path: reader.string() };
}
