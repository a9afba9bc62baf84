/** What the library publishes on `node:diagnostics_channel`. The messages are described in docs/diagnostics.md. */
import { channel } from 'node:diagnostics_channel';
import type { Request } from './connection.js';
import { detached } from './context.js';
import type { Platform } from './platform.js';
import type { Undo } from './undo.js';
import type { CreateMode, NodeEventType } from './znode.js';

interface WaitMessage {
  readonly client: string;
  readonly path: string;
  readonly mode: string;
  readonly holdId: number;
  readonly label: string | undefined;
}

export interface HoldMessage extends WaitMessage {
  readonly fencingToken: bigint | undefined;
}

/** A request, or one step of it. The last three come from the reply. */
export interface Step {
  readonly operation: Request['op'] | 'check';
  readonly path?: string;
  readonly mode?: CreateMode;
  readonly ifVersion?: number;
  readonly watch?: 'data' | 'children' | 'tree' | 'any';
  readonly created?: string;
  readonly version?: number;
  readonly children?: readonly string[];
}

export interface SendMessage extends Step {
  readonly client: string;
  readonly requestId: number;
  readonly heartbeat: boolean;
  readonly steps?: readonly Step[];
}

export interface RequestMessage extends SendMessage {
  readonly outcome: string;
  readonly failedStep?: number;
  readonly durationMs: number;
}

export interface CallMessage {
  readonly client: string;
  readonly callId: number;
  readonly kind: string;
  readonly path: string | undefined;
  readonly method: string;
  readonly arguments: string;
}

export interface ReturnMessage extends CallMessage {
  readonly outcome: string;
  readonly result: boolean | number | null | undefined;
  readonly durationMs: number;
}

interface Messages {
  session: { client: string; state: string; sessionId: bigint };
  retry: { client: string; operation: string; path?: string; reason: string };
  wait: WaitMessage;
  timeout: WaitMessage & { waitedMs: number };
  grant: HoldMessage & { waitedMs: number };
  release: HoldMessage & { heldMs: number };
  lost: HoldMessage & { heldMs: number; error: unknown };
  send: SendMessage;
  request: RequestMessage;
  event: { client: string; type: NodeEventType; path: string };
  call: CallMessage;
  return: ReturnMessage;
}

/** A message, with the name of its channel. */
export type Diagnostic = { [Name in keyof Messages]: { readonly is: Name } & Messages[Name] }[keyof Messages];

/** What stands behind a message. Only `listen` tells of it: a request has users' data. */
export interface Source {
  readonly platform: Platform;
  readonly sent?: Request;
}

/** That of the message now being published. */
let publishing: Source | undefined;

interface Publisher<Message> {
  (message: Message, source: Source): void;
  /** Where making the message would cost something, ask this first. */
  isHeard(): boolean;
  listen(listener: (diagnostic: Diagnostic, source: Source) => void): Undo;
}

function publisher<Name extends keyof Messages>(name: Name): Publisher<Messages[Name]> {
  const target = channel(`zookeeper-concurrent:${name}`);
  const publishFrom = (message: Messages[Name], source: Source): void => {
    const outer = publishing;
    publishing = source;
    detached(() => target.publish(message));
    publishing = outer;
  };
  const publish = (message: Messages[Name], source: Source): void => {
    if (target.hasSubscribers) publishFrom(message, source);
  };
  const listen: Publisher<unknown>['listen'] = (listener) => {
    // A message with no source is from another copy of the library.
    const hear = (message: unknown): void =>
      publishing && listener({ is: name, ...(message as object) } as Diagnostic, publishing);
    target.subscribe(hear);
    return () => target.unsubscribe(hear);
  };
  return Object.assign(publish, { isHeard: () => target.hasSubscribers, listen });
}

export const diagnostics = {
  session: publisher('session'),
  retry: publisher('retry'),
  wait: publisher('wait'),
  timeout: publisher('timeout'),
  grant: publisher('grant'),
  release: publisher('release'),
  lost: publisher('lost'),
  send: publisher('send'),
  request: publisher('request'),
  event: publisher('event'),
  call: publisher('call'),
  return: publisher('return'),
};

/** Subscribes to every channel. */
export function listen(listener: (diagnostic: Diagnostic, source: Source) => void): Undo {
  const undos = Object.values(diagnostics).map((each) => each.listen(listener));
  return () => undos.forEach((undo) => undo());
}

export function warn(code: string, message: string): void {
  process.emitWarning(message, { type: 'ZooKeeperConcurrentWarning', code });
}
