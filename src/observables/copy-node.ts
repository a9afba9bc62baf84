import type { NodeData } from '../client/client.js';
import type { Results } from '../core/connection.js';

/** Outside Node's shared pool, where a few bytes that are kept for long would each keep kilobytes alive. */
export function copyNode({ data, stat }: Results['getData']): NodeData {
  const own = Buffer.alloc(data.length);
  own.set(data);
  return { data: own, version: stat.version, stat: { ...stat } };
}
