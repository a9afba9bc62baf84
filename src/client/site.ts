import { inspect, type InspectOptionsStylized } from 'node:util';
import { wantedText } from '../core/arguments.js';
import { checkPath } from '../core/paths.js';
import { isReservedName } from '../format/contender-name.js';
import { traceCalls } from '../trace/calls.js';
import { runtimeOf, type Runtime } from './runtime.js';

/** Where a call is made. */
export interface Site {
  readonly runtime: Runtime;
  readonly path: string;
}

/**
 * Checks the first two arguments of a primitive's constructor. The path must not pass for a part of another primitive.
 * Given the `primitive` itself, it does `showAs` too.
 */
export function siteOf(client: unknown, input: unknown, primitive?: object): Site {
  const runtime = runtimeOf(client);
  const path = checkPath(input);
  if (path === '/') throw new RangeError(wantedText('path', "below the root, such as '/app/lock'", input));
  if (path.split('/').some(isReservedName)) {
    throw new RangeError(
      wantedText('path', "free of names that start with '~' or look like a contender's", input),
    );
  }
  if (primitive) showAs(primitive, { runtime, path });
  return { runtime, path };
}

/** Makes `console.log` show a primitive's kind, which by default is its class, and its path. A trace does too. */
export function showAs(primitive: object, { runtime, path }: Site, kind?: string): void {
  traceCalls(primitive, runtime, kind, path);
  const value = (_depth: number, options: InspectOptionsStylized): string =>
    `${kind ?? primitive.constructor.name} { path: ${inspect(path, options)} }`;
  Object.defineProperty(primitive, inspect.custom, { value, configurable: true });
}
