/** Reads the bodies of the server's frames. Everything here throws on one that is malformed. */
import type { Failure, Read, Reply, Request, Results, Write } from '../core/connection.js';
import { failureCode, OP } from './codes.js';
import { malformed, type FrameReader } from './reader.js';

/** The server's side of the handshake. A timeout of zero says that the session has expired. */
export interface Greeting {
  readonly timeoutMs: number;
  readonly sessionId: bigint;
  readonly password: Buffer;
}

export function readGreeting(frame: FrameReader): Greeting {
  const version = frame.int();
  const greeting = { timeoutMs: frame.int(), sessionId: frame.long(), password: frame.buffer() };
  const readOnly = frame.remaining > 0 && frame.boolean();
  frame.finish();
  if (version !== 0 || greeting.timeoutMs < 0 || readOnly) throw malformed('not the handshake we asked for');
  return greeting;
}

/** Reads what follows a reply header that reports no error. */
export function readReply(request: Request, frame: FrameReader): Reply<unknown> {
  switch (request.op) {
    case 'create':
      return { ok: true, value: { path: frame.string(), stat: frame.stat() } };
    case 'setData':
    case 'exists':
      return { ok: true, value: frame.stat() };
    case 'getData':
      return { ok: true, value: { data: frame.buffer(), stat: frame.stat() } };
    case 'getChildren':
      return { ok: true, value: { children: frame.strings(), stat: frame.stat() } };
    case 'multi':
      return readMulti(request.writes, frame);
    case 'multiRead': {
      const value = request.reads.map((read) => readAnswer(read, frame));
      readStepHeader(frame, true);
      return { ok: true, value };
    }
    case 'getEphemerals':
      return { ok: true, value: frame.strings() };
    case 'sync':
      frame.string();
      return { ok: true, value: undefined };
    case 'addWatch':
      frame.int();
      return { ok: true, value: undefined };
    case 'delete':
    case 'removeWatches':
      return { ok: true, value: undefined };
  }
}

type StepResult = Results['multi'][number];

/** In a failed `multi` every step is an error: 0 before the step at fault, and a filler after it. */
function readMulti(writes: readonly Write[], frame: FrameReader): Reply<Results['multi']> {
  const results: StepResult[] = [];
  let failure: Failure | undefined;
  for (const [step, write] of writes.entries()) {
    const op = readStepHeader(frame, false);
    if (op === OP.error) {
      const error = frame.int();
      if (error !== 0) failure ??= { ok: false, code: failureCode(error), step };
    } else {
      results.push(readStep(write, op, frame));
    }
  }
  readStepHeader(frame, true);
  if (results.length !== (failure ? 0 : writes.length)) throw malformed('a multi that half succeeded');
  return failure ?? { ok: true, value: results };
}

function readAnswer(read: Read, frame: FrameReader): Results['multiRead'][number] {
  const op = readStepHeader(frame, false);
  if (op === OP.error) return { ok: false, code: failureCode(frame.int()) };
  if (op !== OP[read.op]) throw malformed(`operation ${op} in answer to a ${read.op}`);
  if (read.op === 'getChildren') return { ok: true, value: frame.strings() };
  frame.buffer();
  frame.stat();
  return { ok: true, value: undefined };
}

function readStepHeader(frame: FrameReader, endExpected: boolean): number {
  const op = frame.int();
  if (frame.boolean() !== endExpected) throw malformed('a multi with the wrong number of steps');
  frame.int();
  return op;
}

function readStep(write: Write, op: number, frame: FrameReader): StepResult {
  if (write.op === 'create' && op === OP.create2) {
    // How the server answers for a container.
    const path = frame.string();
    frame.stat();
    return { path };
  }
  if (op !== OP[write.op]) throw malformed(`operation ${op} in answer to a ${write.op}`);
  if (write.op === 'create') return { path: frame.string() };
  return write.op === 'setData' ? { stat: frame.stat() } : {};
}
