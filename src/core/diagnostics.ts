/** What the library publishes on `node:diagnostics_channel`. The messages are described in docs/diagnostics.md. */
import { channel } from 'node:diagnostics_channel';
import { detached } from './context.js';

interface HoldMessage {
  readonly client: string;
  readonly path: string;
  readonly mode: string;
  readonly fencingToken: bigint | undefined;
}

function publisher<Message>(name: string): (message: Message) => void {
  const target = channel(`zookeeper-concurrent:${name}`);
  return (message) => {
    if (target.hasSubscribers) detached(() => target.publish(message));
  };
}

export const diagnostics = {
  session: publisher<{ client: string; state: string; sessionId: bigint }>('session'),
  retry: publisher<{ client: string; operation: string; path?: string; reason: string }>('retry'),
  grant: publisher<HoldMessage>('grant'),
  release: publisher<HoldMessage>('release'),
  lost: publisher<HoldMessage & { error?: unknown }>('lost'),
};

export function warn(code: string, message: string): void {
  process.emitWarning(message, { type: 'ZooKeeperConcurrentWarning', code });
}
