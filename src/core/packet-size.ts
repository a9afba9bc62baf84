import type { Request, Write } from './connection.js';

const INT = 4;
const REQUEST_HEADER = 2 * INT;
const STEP_HEADER = 2 * INT + 1;
const EMPTY_MULTI = REQUEST_HEADER + STEP_HEADER;

/** For steps that could go singly, and so must not cost the link: a server with any usable packet limit takes so many. */
export const SMALL_BATCH_BYTES = 8000;

/** The bytes that a request takes on the wire, which is what a server's `jute.maxbuffer` limits. */
export function packetBytes(request: Request): number {
  if (request.op === 'multiRead')
    return request.reads.reduce((sum, { path }) => sum + STEP_HEADER + textBytes(path) + 1, EMPTY_MULTI);
  if (request.op !== 'multi') return REQUEST_HEADER + bodyBytes(request);
  return request.writes.reduce((sum, write) => sum + stepBytes(write), EMPTY_MULTI);
}

export function stepBytes(write: Write): number {
  return STEP_HEADER + bodyBytes(write);
}

export function textBytes(value: string): number {
  return INT + Buffer.byteLength(value);
}

function bodyBytes(request: Exclude<Request, { op: 'multi' | 'multiRead' }> | Write): number {
  const path = textBytes(request.path);
  switch (request.op) {
    case 'create': {
      const acl = request.acl.reduce(
        (sum, { scheme, id }) => sum + INT + textBytes(scheme) + textBytes(id),
        INT,
      );
      return path + INT + request.data.length + acl + INT;
    }
    case 'setData':
      return path + INT + request.data.length + INT;
    case 'sync':
    case 'getEphemerals':
      return path;
    default:
      return path + ('watch' in request ? 1 : INT);
  }
}
