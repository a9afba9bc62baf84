/**
 * Publishes the calls of an object that was made while someone listened, by giving it methods of its own.
 * Any other object is untouched, and pays nothing.
 *
 * Re-entry goes by who awaits a call, which V8 follows along a chain of promises but not past one with two handlers.
 * So the caller gets the end of a chain. That also leaves a rejection that nobody handles unhandled.
 */
import { types } from 'node:util';
import { diagnostics, type CallMessage, type Source } from '../core/diagnostics.js';
import { argumentsOf, failureOf, HANDLE_METHODS, HANDLES, METHODS, resultOf } from './methods.js';

interface Caller extends Source {
  readonly settings: { readonly name: string };
}

interface Subject {
  readonly kind: string;
  readonly path: string | undefined;
  /** The primitive that gave this handle. */
  readonly giver?: Subject;
  /** A method that at once calls another, or one of a handle, is one call. */
  isInCall?: boolean;
}

type Methods = Record<string, (...args: unknown[]) => unknown>;

/** What tracing adds to the stack of a call, which must not push the caller out of a `TimeoutError`'s. */
const OWN_FRAMES = 3;

let lastCallId = 0;

export function areCallsHeard(): boolean {
  return diagnostics.call.isHeard() || diagnostics.return.isHeard();
}

/** `kind` defaults to the name of its class. */
export function traceCalls(object: object, caller: Caller, kind?: string, path?: string): void {
  if (areCallsHeard()) wrap(object, METHODS, caller, { kind: kind ?? object.constructor.name, path });
}

function wrap(object: object, names: readonly string[], caller: Caller, subject: Subject): void {
  for (const name of names) {
    const own = Object.getOwnPropertyDescriptor(object, name);
    if (typeof (object as Methods)[name] !== 'function') continue;
    const traced = function (this: unknown, ...args: unknown[]): unknown {
      // Looked up at each call, since a test may replace it.
      const method = (own?.value ?? (Object.getPrototypeOf(object) as Methods)[name]) as Methods[string];
      return traceCall(caller, subject, name, args, () => method.apply(this, args));
    };
    Object.defineProperty(object, name, { value: traced, configurable: true, writable: true });
  }
}

/** For a function that belongs to no object. With no `path`, a first argument that is a string is the path. */
export function traceCall<T>(
  caller: Caller,
  subject: Subject,
  method: string,
  args: unknown[],
  run: () => T,
): T {
  const giver = subject.giver ?? subject;
  if (giver.isInCall) return run();
  const { platform, settings } = caller;
  if (!platform.admitsCall()) return new Promise(() => {}) as T;
  const { kind, path } = subject;
  const startMs = platform.now();
  const call: CallMessage = {
    client: settings.name,
    callId: ++lastCallId,
    kind,
    path: path ?? (typeof args[0] === 'string' ? args[0] : undefined),
    method,
    arguments: argumentsOf(method, path === undefined && typeof args[0] === 'string' ? args.slice(1) : args),
  };
  const end = (outcome: string, result?: boolean | number | null): void =>
    diagnostics.return({ ...call, outcome, result, durationMs: platform.now() - startMs }, caller);
  const succeed = (value: unknown): unknown => {
    const handle = HANDLES.get(method);
    if (handle && value && typeof value === 'object')
      wrap(value, HANDLE_METHODS, caller, { kind: handle, path, giver });
    end('OK', resultOf(method, value));
    return value;
  };
  const fail = (error: unknown): never => {
    end(failureOf(error));
    throw error;
  };
  diagnostics.call(call, caller);
  giver.isInCall = true;
  const { stackTraceLimit } = Error;
  Reflect.set(Error, 'stackTraceLimit', stackTraceLimit + OWN_FRAMES);
  try {
    const value = run();
    return (types.isPromise(value) ? value.then(succeed, fail) : succeed(value)) as T;
  } catch (error) {
    return fail(error);
  } finally {
    giver.isInCall = false;
    Reflect.set(Error, 'stackTraceLimit', stackTraceLimit);
  }
}
