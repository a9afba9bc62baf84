/** What is left of a request, and of a name, without the library's own bookkeeping. */
import type { RequestMessage, SendMessage, Step } from '../core/diagnostics.js';
import { nameOf } from '../core/paths.js';
import { SCAFFOLD } from '../format/contender-name.js';

const UUID = '[\\da-f]{8}(?:-[\\da-f]{4}){3}-[\\da-f]{12}';
const CONTENDER = new RegExp(`_c_${UUID}-`, 'g');
const ID = new RegExp(`(?<=~|~[a-z]+-)${UUID}`, 'g');
const FOLDER = new RegExp(`/~${UUID}$`);
const RECEIPT = new RegExp(`/~${UUID}/receipt-[^/]*$`);
/** A child that keeps a container from being reaped. */
const PIN = new RegExp(`/~${UUID}/(pin|arrivals/~pin)$`);

/** `/job/_c_<uuid>-lock-0000000003` is `/job/lock-003`. */
export function withoutIds(text: string): string {
  return text
    .replace(CONTENDER, '')
    .replace(ID, 'id')
    .replace(/(?<=-|__)\d{10}\b/g, (digits) => digits.replace(/^0{1,7}/, ''));
}

export function isBookkeeping(path: string): boolean {
  return nameOf(path) === SCAFFOLD || RECEIPT.test(path) || PIN.test(path);
}

/** The library looks for these in case someone has resized or evicted, and mostly finds nothing. */
export function isOptional(path: string): boolean {
  return /\/(~state|~evict-[^/]*|turns)$/.test(path);
}

/** A look for something optional that is not there, or a try that only shows whether a folder has yet to be made. */
export function isProbe(message: RequestMessage): boolean {
  const { operation, path = '', mode } = message.steps?.[message.failedStep ?? 0] ?? message;
  if (message.outcome === 'NODE_EXISTS') return mode === 'container';
  return (
    message.outcome === 'NO_NODE' &&
    (operation === 'create' || operation === 'getChildren' || isOptional(path))
  );
}

/** Gives nothing if all of it is bookkeeping. A multi with one step left stands for that step. */
export function essenceOf<M extends SendMessage & Partial<RequestMessage>>(message: M): M | undefined {
  const { operation, path, steps, failedStep = -1 } = message;
  if (message.heartbeat || operation === 'sync' || operation === 'getEphemerals') return undefined;
  if (!steps) return isBookkeeping(path!) ? undefined : message;
  const failed = steps[failedStep];
  const pathsOf = (wanted: Step['operation']): Set<string | undefined> =>
    new Set(steps.filter((step) => step.operation === wanted).map((step) => step.path));
  const [created, deleted] = [pathsOf('create'), pathsOf('delete')];
  const matters = (step: Step): boolean =>
    !isBookkeeping(step.path!) &&
    // A probe: a node that is made and deleted at once shows that it was not there.
    !(created.has(step.path) && deleted.has(step.path)) &&
    !(step.operation === 'check' && FOLDER.test(step.path!));
  const left = steps.filter((step) => step === failed || matters(step));
  if (left.length === 0) return undefined;
  if (left.length === 1) return { ...message, ...left[0], steps: undefined, failedStep: undefined };
  return { ...message, steps: left, failedStep: failed && left.indexOf(failed) };
}
