import { run } from '../../src/cli/run.js';
import type { RealWorld } from '../support/world.js';

/** Runs the command line in this process, against a world's server. */
export function commandLine(world: RealWorld, { env = {}, hasColour = false } = {}) {
  return async (...args: string[]) => {
    const printed = { out: '', err: '' };
    const status = await run(args, {
      env: { ZOOKEEPER_CONNECT: world.server.connectString, ...env },
      signal: new AbortController().signal,
      hasColour,
      out: (text) => (printed.out += text),
      err: (text) => (printed.err += text),
    });
    return {
      status,
      ...printed,
      json: args.includes('--json') && printed.out ? JSON.parse(printed.out) : undefined,
    };
  };
}
