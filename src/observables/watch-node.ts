import type { Observable } from 'rxjs';
import { readNode, type Client, type NodeData } from '../client/client.js';
import type { Reader } from '../core/reader.js';
import { runtimeOf } from '../client/runtime.js';
import { checkPath } from '../core/paths.js';
import { copyNode } from './copy-node.js';
import { follow } from './follow.js';

function watchNode<T>(
  client: Client,
  input: string,
  what: string,
  read: (reader: Reader, path: string) => Promise<T>,
  copy?: (value: T) => T,
): Observable<T> {
  const runtime = runtimeOf(client);
  const path = checkPath(input);
  return follow(runtime, `${what} ${path}`, (reader) => read(reader, path), copy);
}

/**
 * A znode's data, or `null` while it is absent.
 *
 * Like every stream of state here, it starts with the current value, survives deletion, disconnection and
 * expiry, never goes back in time, and ends on the latest value, though it may skip some between. Nothing is
 * watched until someone subscribes. A denied read is an error, and closing the client completes it.
 */
export function watchData(client: Client, path: string): Observable<NodeData | null> {
  return watchNode(client, path, 'data', readNode, (node) => node && copyNode(node));
}

/** Whether a znode exists. It behaves as {@link watchData} does. */
export function watchExists(client: Client, path: string): Observable<boolean> {
  // On older servers `exists` passes any ACL, but then its watch stays silent on a node that we may not read.
  return watchNode(client, path, 'exists', async (reader, node) => (await readNode(reader, node)) !== null);
}

/** The sorted names of a znode's children, or `[]` while it is absent. It behaves as {@link watchData} does. */
export function watchChildren(client: Client, path: string): Observable<string[]> {
  const read = async (reader: Reader, node: string): Promise<string[]> =>
    (await reader.read('getChildren', node))?.children.sort() ?? [];
  return watchNode(client, path, 'children', read);
}
