/** Publishes what passes between a client and its connection. Each field is copied by name, so no data or ACL is. */
import type { Connector, Read, Reply, Request, Results, Write } from '../core/connection.js';
import {
  diagnostics,
  type RequestMessage,
  type SendMessage,
  type Source,
  type Step,
} from '../core/diagnostics.js';
import { ANY_VERSION, type Stat } from '../core/znode.js';

interface Sender extends Source {
  readonly name: string;
}

let lastRequestId = 0;

/** The client gets the connection's own promises, so listening changes the order of nothing. */
export function publishing(connector: Connector, { name, platform }: Sender): Connector {
  const sender = { name, platform };
  return (options, listener) => {
    const connection = connector(options, {
      ...listener,
      notified: (type, path) => {
        if (diagnostics.event.isHeard()) diagnostics.event({ client: name, type, path }, sender);
        listener.notified(type, path);
      },
    });
    return {
      send: (request) => {
        const reply = connection.send(request);
        if (diagnostics.request.isHeard() || diagnostics.send.isHeard()) publish(sender, request, reply);
        return reply;
      },
      drop: () => connection.drop(),
      close: () => connection.close(),
    };
  };
}

function publish({ name, platform }: Sender, request: Request, reply: Promise<Reply<unknown>>): void {
  const source = { platform, sent: request };
  const sentAtMs = platform.now();
  const sent = sendMessageOf(name, ++lastRequestId, request);
  void reply.then((answer) => {
    const durationMs = platform.now() - sentAtMs;
    diagnostics.request({ ...sent, ...outcomeOf(sent, answer), durationMs }, source);
  });
  diagnostics.send(sent, source);
}

function sendMessageOf(client: string, requestId: number, request: Request): SendMessage {
  const steps =
    request.op === 'multi' ? request.writes : request.op === 'multiRead' ? request.reads : undefined;
  return {
    client,
    requestId,
    heartbeat: 'isBeat' in request,
    ...stepOf(request),
    ...(steps && { steps: steps.map(stepOf) }),
  };
}

/** A request as its server sees it, which knows neither its number nor how long the client waits. */
export function servedMessageOf(client: string, request: Request, reply: Reply<unknown>): RequestMessage {
  const sent = sendMessageOf(client, 0, request);
  return { ...sent, ...outcomeOf(sent, reply), durationMs: 0 };
}

function stepOf(step: Request | Write | Read): Step {
  const watch = watchOf(step);
  return {
    operation: step.op,
    ...('path' in step && { path: step.path }),
    ...('mode' in step && { mode: step.mode }),
    ...('version' in step && step.version !== ANY_VERSION && { ifVersion: step.version }),
    ...(watch && { watch }),
  };
}

function watchOf(step: Request | Write | Read): Step['watch'] {
  if (step.op === 'addWatch') return 'tree';
  if (step.op === 'removeWatches') return step.kind;
  if ('watch' in step && step.watch) return step.op === 'getChildren' ? 'children' : 'data';
  return undefined;
}

function outcomeOf(sent: SendMessage, reply: Reply<unknown>): Partial<RequestMessage> & { outcome: string } {
  if (!reply.ok) return { outcome: reply.code, ...(reply.step !== undefined && { failedStep: reply.step }) };
  const { operation, steps } = sent;
  const { value } = reply;
  if (operation === 'multiRead') {
    const answered = (step: Step, index: number): Step => {
      const each = (value as Results['multiRead'])[index];
      return { ...step, ...resultOf({ children: each?.ok ? each.value : undefined }) };
    };
    return { outcome: 'OK', steps: steps!.map(answered) };
  }
  if (steps) {
    const results = value as Results['multi'];
    return { outcome: 'OK', steps: steps.map((step, index) => ({ ...step, ...resultOf(results[index]) })) };
  }
  const isStat = operation === 'exists' || operation === 'setData';
  return { outcome: 'OK', ...resultOf(isStat ? { stat: value as Stat } : (value as Result | undefined)) };
}

interface Result {
  readonly path?: string | undefined;
  readonly stat?: Stat | undefined;
  readonly children?: readonly string[] | undefined;
}

function resultOf({ path, stat, children }: Result = {}): Partial<Step> {
  if (path !== undefined) return { created: path };
  if (children) return { children: [...children] };
  return stat ? { version: stat.version } : {};
}
