import { dirname } from 'node:path/posix';
import { toNodeName } from 'zookeeper-concurrent';
import { entryPath } from '../../src/format/map.js';

/** Other keys of the same bucket. */
export function neighboursOf(key: string, count: number): string[] {
  const bucketOf = (each: string) => dirname(entryPath('', toNodeName(each)));
  const [bucket, keys] = [bucketOf(key), [] as string[]];
  for (let i = 0; keys.length < count; i++) if (bucketOf(`n${i}`) === bucket) keys.push(`n${i}`);
  return keys;
}
