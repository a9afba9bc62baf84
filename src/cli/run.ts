/** From the arguments to the exit status. */
import { connectTo } from '../client/connect.js';
import type { ConnectOptions } from '../client/options.js';
import { runtimeOf } from '../client/runtime.js';
import { onAbort } from '../core/cancellation.js';
import { ConnectionError } from '../core/errors.js';
import type { Command, Report } from './command.js';
import { deadlocks } from './deadlocks.js';
import { evict } from './evict.js';
import { HELP, readFlags, UsageError, type CommandName, type Flags } from './flags.js';
import { ls } from './ls.js';
import { asJson, printable, render } from './output.js';
import { get, set } from './value.js';
import { who } from './who.js';

/** What the process gives the program. */
export interface Terminal {
  readonly env: Readonly<Record<string, string | undefined>>;
  readonly signal: AbortSignal;
  readonly hasColour: boolean;
  out(text: string): void;
  err(text: string): void;
}

const COMMANDS: Record<CommandName, Command> = { ls, who, deadlocks, evict, get, set };

export async function run(args: readonly string[], terminal: Terminal): Promise<number> {
  const complain = (message: string): void => terminal.err(`zookeeper-concurrent: ${printable(message)}\n`);
  let options: ConnectOptions = {};
  try {
    const flags = readFlags(args, terminal.env);
    if (flags === 'help') return (terminal.out(HELP), 0);
    ({ options } = flags);
    const { status = 0, json, lines, problems = [] } = await execute(flags, terminal.signal);
    terminal.out(flags.json ? asJson(json) : render(lines, terminal.hasColour));
    problems.forEach(complain);
    return status;
  } catch (caught) {
    const error: unknown = terminal.signal.aborted ? terminal.signal.reason : caught;
    complain(`${(error as Error).message}${hintFor(error, options)}`);
    return 2;
  }
}

async function execute(flags: Flags, signal: AbortSignal): Promise<Report> {
  const client = await connectTo(flags.connect, { ...flags.options, signal }, false);
  const stopListening = onAbort(signal, () => void client.close());
  try {
    return await COMMANDS[flags.command]({ runtime: runtimeOf(client), path: flags.path }, flags, client);
  } finally {
    stopListening();
    await client.close();
  }
}

function hintFor(error: unknown, { auth, sasl, tls }: ConnectOptions): string {
  if (error instanceof UsageError) return '. See --help.';
  if (error instanceof ConnectionError)
    return tls
      ? '. Check that --connect names a secure port, --tls-ca its authority, and --tls-cert a certificate that it trusts.'
      : '. Name the servers with --connect or ZOOKEEPER_CONNECT, and add --tls for a secure port.';
  const { code } = error as { code?: unknown };
  if (code !== 'NO_AUTH' && code !== 'AUTH_FAILED') return '';
  return auth || sasl
    ? '. Check the user, and the password in ZOOKEEPER_PASSWORD.'
    : '. Log in with --auth or --sasl.';
}
