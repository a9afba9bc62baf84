/** Writes a server's frames. Of a stat or data that the client's reader skips, only the shape is right. */
import type { Failure, Reply, Request, Results, Write } from '../../core/connection.js';
import { NO_DATA, type Stat } from '../../core/znode.js';
import { EVENT_TYPES, FAILURES, OP, XID } from '../../wire/codes.js';
import type { ToClient } from './messages.js';

const ERRORS = new Map([...FAILURES].map(([error, code]) => [code, error]));
const EVENTS = new Map([...EVENT_TYPES].map(([number, type]) => [type, number]));
const PASSWORD = Buffer.alloc(16);
const STAT_BYTES = 68;
const CONNECTED = 3;

export function encode(message: ToClient): Buffer {
  const frame = new FrameWriter();
  switch (message.kind) {
    case 'accepted':
      return frame.int(0).int(message.timeoutMs).long(message.sessionId).buffer(PASSWORD).zeros(1).finish();
    case 'refused':
      return frame.int(0).int(0).long(0n).buffer(PASSWORD).zeros(1).finish();
    case 'event':
      frame.int(XID.notification).long(-1n).int(0);
      return frame.int(EVENTS.get(message.type)!).int(CONNECTED).string(message.path).finish();
    default: {
      const { xid, zxid, reply } = message;
      // A multi that fails at a step has a body, and no error in its header.
      const error = reply.ok || reply.step !== undefined ? 0 : errorOf(reply);
      frame.int(xid).long(zxid).int(error);
      if (error === 0 && message.kind === 'reply') writeBody(frame, message.request, reply);
      return frame.finish();
    }
  }
}

function errorOf({ code }: Failure): number {
  return ERRORS.get(code)!;
}

function writeBody(frame: FrameWriter, request: Request, reply: Reply<unknown>): unknown {
  if (request.op === 'multi') return writeMulti(frame, request.writes, reply as Reply<Results['multi']>);
  const { value } = reply as { value: Results['create'] & Results['getData'] & Results['getChildren'] };
  switch (request.op) {
    case 'create':
      return frame.string(value.path).stat(value.stat);
    case 'getData':
      return frame.buffer(value.data).stat(value.stat);
    case 'getChildren':
      return frame.strings(value.children).stat(value.stat);
    case 'setData':
    case 'exists':
      return frame.stat(value as unknown as Stat);
    case 'multiRead':
      return writeMultiRead(frame, value as unknown as Results['multiRead']);
    case 'getEphemerals':
      return frame.strings(value as unknown as string[]);
    case 'sync':
      return frame.string(request.path);
    case 'addWatch':
      return frame.int(0);
    default:
      return frame;
  }
}

function writeMulti(frame: FrameWriter, writes: readonly Write[], reply: Reply<Results['multi']>): void {
  for (const [i, write] of writes.entries()) {
    if (!reply.ok) {
      const later = ERRORS.get('RUNTIME_INCONSISTENCY')!;
      frame.failedStep(i < reply.step! ? 0 : i === reply.step ? errorOf(reply) : later);
      continue;
    }
    const { path, stat } = reply.value[i]!;
    const isContainer = write.op === 'create' && write.mode === 'container';
    frame.step(isContainer ? OP.create2 : OP[write.op]);
    if (path !== undefined) frame.string(path);
    if (stat) frame.stat(stat);
    if (isContainer) frame.zeros(STAT_BYTES);
  }
  frame.endOfSteps();
}

function writeMultiRead(frame: FrameWriter, replies: Results['multiRead']): void {
  for (const reply of replies) {
    if (!reply.ok) frame.failedStep(errorOf(reply));
    else if (reply.value) frame.step(OP.getChildren).strings(reply.value);
    else frame.step(OP.getData).buffer(NO_DATA).zeros(STAT_BYTES);
  }
  frame.endOfSteps();
}

class FrameWriter {
  #bytes = Buffer.allocUnsafe(256);
  #length = 4;

  int(value: number): this {
    const offset = this.#take(4);
    this.#bytes.writeInt32BE(value, offset);
    return this;
  }

  long(value: bigint): this {
    const offset = this.#take(8);
    this.#bytes.writeBigInt64BE(value, offset);
    return this;
  }

  zeros(count: number): this {
    for (let offset = this.#take(count); offset < this.#length; offset++) this.#bytes[offset] = 0;
    return this;
  }

  buffer(value: Buffer): this {
    const offset = this.int(value.length).#take(value.length);
    this.#bytes.set(value, offset);
    return this;
  }

  string(value: string): this {
    const length = Buffer.byteLength(value);
    const offset = this.int(length).#take(length);
    this.#bytes.write(value, offset);
    return this;
  }

  strings(values: readonly string[]): this {
    this.int(values.length);
    for (const value of values) this.string(value);
    return this;
  }

  stat(stat: Stat): this {
    this.long(stat.czxid).long(stat.mzxid).#time(stat.ctime).#time(stat.mtime);
    this.int(stat.version).int(stat.cversion).int(stat.aversion).long(stat.ephemeralOwner);
    return this.int(stat.dataLength).int(stat.numChildren).long(stat.pzxid);
  }

  step(op: number): this {
    return this.int(op).zeros(5);
  }

  failedStep(error: number): this {
    return this.int(OP.error).zeros(1).int(error).int(error);
  }

  endOfSteps(): this {
    this.int(-1).zeros(1).#bytes[this.#length - 1] = 1;
    return this.int(-1);
  }

  finish(): Buffer {
    this.#bytes.writeInt32BE(this.#length - 4);
    return this.#bytes.subarray(0, this.#length);
  }

  #time(ms: number): this {
    return this.int(Math.floor(ms / 2 ** 32)).int(ms | 0);
  }

  /** Gives where that many bytes go. It may replace `#bytes`. */
  #take(count: number): number {
    const offset = this.#length;
    this.#length += count;
    if (this.#length > this.#bytes.length) this.#bytes = Buffer.concat([this.#bytes], 2 * this.#length);
    return offset;
  }
}
