/** What the library publishes on `node:diagnostics_channel`. The messages are described in docs/diagnostics.md. */
import { channel } from 'node:diagnostics_channel';
import { detached } from './context.js';

interface CallMessage {
  readonly client: string;
  readonly path: string;
  readonly mode: string;
  readonly holdId: number;
  readonly label: string | undefined;
}

export interface HoldMessage extends CallMessage {
  readonly fencingToken: bigint | undefined;
}

/** Where making the message would cost something, ask `isHeard` first. */
function publisher<Message>(name: string): ((message: Message) => void) & { isHeard(): boolean } {
  const target = channel(`zookeeper-concurrent:${name}`);
  const publish = (message: Message): void => {
    if (target.hasSubscribers) detached(() => target.publish(message));
  };
  return Object.assign(publish, { isHeard: () => target.hasSubscribers });
}

export const diagnostics = {
  session: publisher<{ client: string; state: string; sessionId: bigint }>('session'),
  retry: publisher<{ client: string; operation: string; path?: string; reason: string }>('retry'),
  wait: publisher<CallMessage>('wait'),
  timeout: publisher<CallMessage & { waitedMs: number }>('timeout'),
  grant: publisher<HoldMessage & { waitedMs: number }>('grant'),
  release: publisher<HoldMessage & { heldMs: number }>('release'),
  lost: publisher<HoldMessage & { heldMs: number; error: unknown }>('lost'),
};

export function warn(code: string, message: string): void {
  process.emitWarning(message, { type: 'ZooKeeperConcurrentWarning', code });
}
