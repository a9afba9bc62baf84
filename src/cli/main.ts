#!/usr/bin/env node
import { run } from './run.js';

const interrupted = new AbortController();
// Ending the session withdraws a request to evict.
for (const name of ['SIGINT', 'SIGTERM'] as const)
  process.once(name, () => interrupted.abort(new Error('interrupted')));
// The reader has had enough, as `head` does.
process.stdout.on('error', (error: NodeJS.ErrnoException) => process.exit(error.code === 'EPIPE' ? 0 : 2));

void run(process.argv.slice(2), {
  env: process.env,
  signal: interrupted.signal,
  hasColour: process.stdout.isTTY && process.stdout.hasColors(),
  out: (text) => process.stdout.write(text),
  err: (text) => process.stderr.write(text),
}).then((status) => (process.exitCode = status));
