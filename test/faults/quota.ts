/** Hard quotas, which a server enforces only with `zookeeper.enforceQuota`. A limit is such as `countHardLimit=12`. */
import type { Client } from 'zookeeper-concurrent';

const limitsOf = (limit: string) => `count=-1,bytes=-1=;${limit}`;

/** Creates a node with a quota on it and all below it. */
export async function createWithQuota(zk: Client, path: string, limit: string): Promise<string> {
  await zk.create(path);
  await zk.create(`/zookeeper/quota${path}/zookeeper_limits`, limitsOf(limit), { parents: true });
  await zk.create(`/zookeeper/quota${path}/zookeeper_stats`, 'count=0,bytes=0');
  return path;
}

export function changeQuota(zk: Client, path: string, limit: string): Promise<unknown> {
  return zk.setData(`/zookeeper/quota${path}/zookeeper_limits`, limitsOf(limit));
}
