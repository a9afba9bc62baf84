/** Puts messages into words, one line each. */
import { quote, visible } from '../core/describe.js';
import type { CallMessage, Diagnostic, RequestMessage, SendMessage, Step } from '../core/diagnostics.js';
import { nameOf } from '../core/paths.js';
import { parseContender } from '../format/contender-name.js';

const MOST_LISTED = 12;

/** Text from users can then neither start a line nor move the cursor. */
export function oneLine(text: string): string {
  return visible(text).replace(/[\t\r\n]/g, (character) => JSON.stringify(character).slice(1, -1));
}

export function callInWords({ kind, path, method, arguments: args }: CallMessage): string {
  return `${kind}${path === undefined ? '' : ` ${path}`} ${method}(${args})`;
}

function listed(items: readonly string[], separator: string): string {
  const more = items.length - MOST_LISTED;
  return [...items.slice(0, MOST_LISTED), ...(more > 0 ? [`${more} more`] : [])].join(separator);
}

/** Contenders in the order of their numbers, and then the rest. */
export function inLineOrder(names: readonly string[]): string[] {
  const keyed = names.map((name) => ({ name, key: parseContender(name)?.suffix ?? `~${name}` }));
  return keyed.sort((a, b) => (a.key < b.key ? -1 : a.key > b.key ? 1 : 0)).map(({ name }) => name);
}

function askedInWords({ operation, path, mode, ifVersion, watch }: Step): string {
  const condition = ifVersion === undefined ? undefined : `if version ${ifVersion}`;
  const watching =
    watch && operation !== 'addWatch' && operation !== 'removeWatches' ? 'and watch' : undefined;
  return [operation, path, mode, condition, watching].filter((each) => each !== undefined).join(' ');
}

function foundInWords({ path, created, version, children }: Step): string | undefined {
  if (children) return `[${listed(inLineOrder(children), ', ')}]`;
  if (created !== undefined && created !== path) return nameOf(created);
  return version === undefined ? undefined : `version ${version}`;
}

export function sentInWords(sent: SendMessage): string {
  const asked = sent.steps
    ? `${sent.operation} [${listed(sent.steps.map(askedInWords), '; ')}]`
    : askedInWords(sent);
  return sent.heartbeat ? `heartbeat ${asked}` : asked;
}

export function replyInWords(reply: RequestMessage): string {
  const { outcome, steps, failedStep = -1 } = reply;
  const failed = steps?.[failedStep];
  if (outcome !== 'OK') return failed ? `${outcome} at ${failed.operation} ${failed.path}` : outcome;
  return (
    listed(
      (steps ?? [reply]).flatMap((step) => foundInWords(step) ?? []),
      '; ',
    ) || 'OK'
  );
}

/** All but the client's name and the times. Pass the line through `oneLine`. */
export function inWords(message: Diagnostic): string {
  switch (message.is) {
    case 'call':
      return `calls ${callInWords(message)}`;
    case 'return': {
      const { outcome, result } = message;
      const gave = result === undefined ? 'returns' : `returns ${result}`;
      return `${callInWords(message)} ${outcome === 'OK' ? gave : `throws ${outcome}`}`;
    }
    case 'send':
      return sentInWords(message);
    case 'request':
      return `${sentInWords(message)} -> ${replyInWords(message)}`;
    case 'event':
      return `watch fires: ${message.type} ${message.path}`;
    case 'session':
      return `session ${message.state}`;
    case 'retry':
      return `retries ${message.operation}${message.path === undefined ? '' : ` ${message.path}`} after ${message.reason}`;
    default: {
      const verb = {
        wait: 'waits for',
        timeout: 'times out on',
        grant: 'holds',
        release: 'releases',
        lost: 'has lost',
      };
      const label = message.label === undefined ? '' : `, ${quote(message.label)}`;
      return `${verb[message.is]} ${message.path} (${message.mode}${label})`;
    }
  }
}
