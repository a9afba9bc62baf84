import { wantedText } from '../core/arguments.js';
import { checkPath } from '../core/paths.js';
import { isReservedName } from '../format/contender-name.js';
import { runtimeOf, type Runtime } from './runtime.js';

/** Where a call is made. */
export interface Site {
  readonly runtime: Runtime;
  readonly path: string;
}

/** Checks the first two arguments of a primitive's constructor. The path must not pass for a part of another primitive. */
export function siteOf(client: unknown, input: unknown): Site {
  const runtime = runtimeOf(client);
  const path = checkPath(input);
  if (path === '/') throw new RangeError(wantedText('path', "below the root, such as '/app/lock'", input));
  if (path.split('/').some(isReservedName)) {
    throw new RangeError(
      wantedText('path', "free of names that start with '~' or look like a contender's", input),
    );
  }
  return { runtime, path };
}
