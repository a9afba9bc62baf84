import type { Request, Write } from '../../core/connection.js';

/** The default of `jute.maxbuffer`. */
const MAX_PACKET_BYTES = 0xfffff;
const INT = 4;
const REQUEST_HEADER = 2 * INT;
const STEP_HEADER = 2 * INT + 1;

/** Whether a real server would drop the link rather than read this request. */
export function isOversized(request: Request): boolean {
  return REQUEST_HEADER + sizeOf(request) > MAX_PACKET_BYTES;
}

function sizeOf(request: Request | Write): number {
  if (request.op === 'multi') {
    return request.writes.reduce((sum, write) => sum + STEP_HEADER + sizeOf(write), STEP_HEADER);
  }
  const path = text(request.path);
  switch (request.op) {
    case 'create': {
      const acl = request.acl.reduce((sum, { scheme, id }) => sum + INT + text(scheme) + text(id), INT);
      return path + INT + request.data.length + acl + INT;
    }
    case 'setData':
      return path + INT + request.data.length + INT;
    case 'sync':
      return path;
    default:
      return path + ('watch' in request ? 1 : INT);
  }
}

function text(value: string): number {
  return INT + Buffer.byteLength(value);
}
