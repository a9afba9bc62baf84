import { defer, finalize, Observable, share } from 'rxjs';
import type { Client } from '../client/client.js';
import type { Watcher } from '../client/watcher.js';
import type { ClientState } from '../client/options.js';
import { perClient, runtimeOf, type Runtime } from '../client/runtime.js';
import { ownerless } from '../core/ownerless.js';
import { checkPath } from '../core/paths.js';
import type { NodeEventType } from '../core/znode.js';
import { watching } from './watching.js';

/** ZooKeeper's event types. `None` announces a change of the session's state. */
export type EventType = 'None' | NodeEventType;

/** ZooKeeper's names for the states of a session. */
export type KeeperState = 'SyncConnected' | 'Disconnected' | 'Expired' | 'AuthFailed';

/** A notification, as ZooKeeper's Java client gives it to a `Watcher`. */
export interface WatchedEvent {
  /** What happened. */
  readonly type: EventType;
  /** The state of the session. */
  readonly state: KeeperState;
  /** The node, or `null` when `type` is `None`. */
  readonly path: string | null;
}

const KEEPER_STATES: Partial<Record<ClientState, KeeperState>> = {
  connected: 'SyncConnected',
  suspended: 'Disconnected',
  expired: 'Expired',
  authFailed: 'AuthFailed',
};

const streams = perClient<Observable<WatchedEvent>>();

function events(runtime: Runtime, path: string): Observable<WatchedEvent> {
  return new Observable((subscriber) => {
    const arm = async (watcher: Watcher): Promise<void> => {
      await Promise.all([watcher.read('exists', path), watcher.readIfPresent('getChildren', path)]);
    };
    let announced = KEEPER_STATES[runtime.states.value];
    const announce = (state: KeeperState | undefined): void => {
      if (!state || state === announced) return;
      announced = state;
      subscriber.next({ type: 'None', state, path: null });
    };
    const notify = (type: NodeEventType): void => {
      // A restored watch fires before the link is ready for requests. Java's client announces the link first.
      announce('SyncConnected');
      subscriber.next({ type, state: 'SyncConnected', path });
    };
    subscriber.add(runtime.states.subscribe((state) => announce(KEEPER_STATES[state])));
    return watching(runtime, arm, notify).subscribe(subscriber);
  });
}

/**
 * The raw notifications for a znode and its list of children, and for the session.
 *
 * It re-arms itself, but replays nothing and misses changes made while it re-arms, as ZooKeeper's own watches
 * do. To track state, use {@link watchData} or {@link watchChildren}. Closing the client completes it.
 */
export function watchEvents(client: Client, path: string): Observable<WatchedEvent> {
  const runtime = runtimeOf(client);
  const node = checkPath(path);
  const table = streams(runtime);
  return ownerless(
    defer(() => {
      const forget = (): void => {
        if (table.get(node) === shared) table.delete(node);
      };
      const shared: Observable<WatchedEvent> =
        table.get(node) ?? events(runtime, node).pipe(finalize(forget), share());
      table.set(node, shared);
      return shared;
    }),
  );
}
