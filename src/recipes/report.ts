/** Errors that have no caller to go to. */
import { inspect } from 'node:util';
import type { Site } from '../client/site.js';
import { fieldOf, visible } from '../core/describe.js';
import { warn } from '../core/diagnostics.js';

export function warnOf({ path }: Site, code: string, what: string, error: unknown): void {
  const stack = fieldOf(error, 'stack');
  warn(code, `${visible(path)}: ${what}: ${typeof stack === 'string' ? stack : inspect(error)}`);
}

/** Calls a user's `onError`, which may neither hold up nor end the work. */
export function tell(site: Site, onError: () => unknown): void {
  new Promise((resolve) => resolve(onError())).catch((error: unknown) =>
    warnOf(site, 'ON_ERROR_THREW', 'onError threw', error),
  );
}
