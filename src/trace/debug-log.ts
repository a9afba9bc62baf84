/** `NODE_DEBUG=zookeeper-concurrent`: every message on stderr, as it is published. */
import { debuglog } from 'node:util';
import { listen, type Diagnostic } from '../core/diagnostics.js';
import { inWords, oneLine, replyInWords } from './words.js';

let hasStarted = false;

/** Each client calls it, since the package does nothing when it is imported. */
export function startDebugLog(): void {
  if (hasStarted) return;
  hasStarted = true;
  const log = debuglog('zookeeper-concurrent');
  if (!log.enabled) return;
  listen((message) => {
    const line = lineOf(message);
    if (line !== undefined) log('%s', oneLine(`[${message.client}] ${line}`));
  });
}

function lineOf(message: Diagnostic): string | undefined {
  const took = 'durationMs' in message ? ` (${message.durationMs.toFixed(1)} ms)` : '';
  switch (message.is) {
    case 'call':
    case 'return':
      return `#${message.callId} ${inWords(message)}${took}`;
    case 'send':
      return message.heartbeat ? undefined : `  > ${message.requestId} ${inWords(message)}`;
    case 'request':
      if (!message.heartbeat) return `  < ${message.requestId} ${replyInWords(message)}${took}`;
      return message.outcome === 'OK' ? undefined : `  < ${inWords(message)}${took}`;
    case 'session':
      return `${inWords(message)} (0x${message.sessionId.toString(16)})`;
    default:
      return `  ${inWords(message)}`;
  }
}
