/** Reads the arguments and the environment. */
import { X509Certificate } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { createSecureContext, type ConnectionOptions } from 'node:tls';
import { parseArgs } from 'node:util';
import type { ConnectOptions } from '../client/options.js';
import { quote } from '../core/describe.js';
import { checkPath } from '../core/paths.js';
import { OPEN_ACL } from '../core/znode.js';

export const HELP = `Usage: zookeeper-concurrent <command> [path] [flags]

Commands
  ls [path]            Every primitive at or under the path, with its state
  who <path>           Who holds a lock, permits or leadership, and who waits
  deadlocks [path]     Cycles of callers that wait for one lock inside their hold of another
  evict <path>         Ask the present holders to go
  get <path>           Read an atomic, or a semaphore's size
  set <path> <json>    Write one. Neither get nor set creates anything

Flags
  -c, --connect <servers>    host:port,host:port/chroot. Default: $ZOOKEEPER_CONNECT, or 127.0.0.1:2181
      --connect-timeout <t>  How long to keep trying them. Default: 5s
      --json                 Print JSON
      --timeout <t>          evict: how long to wait for an answer, as in 500ms, 10s or 2m. Default: 30s
      --force                evict: delete the holders' nodes. Only fencing then protects you
      --acl <creator|open>   set, when logged in: who may use a semaphore's size, if none is stored yet
      --auth <user>          Present a digest identity, with the password in $ZOOKEEPER_PASSWORD
      --sasl <user>          Log in with SASL, with the password in $ZOOKEEPER_PASSWORD
      --tls                  Connect over TLS. Each of the next three implies it
      --tls-ca <file>        The authority to trust, as PEM
      --tls-cert <file>      This client's certificate
      --tls-key <file>       Its key, with any passphrase in $ZOOKEEPER_KEY_PASSPHRASE
  -h, --help

Exit status: 0; 1 if there is a deadlock, or nothing to evict; 2 for an error.
`;

const TEXT = { type: 'string' } as const;
const SWITCH = { type: 'boolean' } as const;
const OPTIONS = {
  connect: { ...TEXT, short: 'c' },
  'connect-timeout': TEXT,
  json: SWITCH,
  timeout: TEXT,
  force: SWITCH,
  acl: TEXT,
  auth: TEXT,
  sasl: TEXT,
  tls: SWITCH,
  'tls-ca': TEXT,
  'tls-cert': TEXT,
  'tls-key': TEXT,
  help: { ...SWITCH, short: 'h' },
} as const;

/** Each command's operands, of which those in square brackets may be left out. */
const OPERANDS = {
  ls: ['[path]'],
  who: ['<path>'],
  deadlocks: ['[path]'],
  evict: ['<path>'],
  get: ['<path>'],
  set: ['<path>', '<json>'],
};
const ONLY_FOR = { timeout: 'evict', force: 'evict', acl: 'set' } as const;
const UNITS = { ms: 1, s: 1000, m: 60_000 };
/** A bare number is in milliseconds, as everywhere in the library. One below this was more likely meant as seconds. */
const LEAST_BARE_MS = 100;
/** No argument can contain it. It keeps a negative number from being read as a flag. */
const SHIELD = '\0';

export type CommandName = keyof typeof OPERANDS;
type Env = Readonly<Record<string, string | undefined>>;
type Values = ReturnType<typeof parse>['values'];

export interface Flags {
  readonly command: CommandName;
  readonly path: string;
  readonly value: string;
  readonly json: boolean;
  readonly force: boolean;
  readonly timeoutMs: number;
  /** Whether the ACL for a node that lasts is beyond doubt. */
  readonly knowsAcl: boolean;
  readonly connect: string;
  readonly options: ConnectOptions;
}

export class UsageError extends Error {}

export function readFlags(args: readonly string[], env: Env): Flags | 'help' {
  const { values, positionals } = parse(args);
  const [command, ...operands] = positionals.map((each) => each.replace(SHIELD, ''));
  if (values.help || command === 'help') return 'help';
  if (!isCommand(command)) {
    const problem = command === undefined ? 'a command is missing' : `there is no command ${quote(command)}`;
    throw new UsageError(`${problem}; the commands are ${Object.keys(OPERANDS).join(', ')}`);
  }
  const wanted = OPERANDS[command];
  if (operands.length > wanted.length || wanted[operands.length]?.startsWith('<'))
    throw new UsageError(`${command} takes ${wanted.join(' ')}, but got ${operands.length} arguments`);
  for (const [flag, only] of Object.entries(ONLY_FOR))
    if (flag in values && command !== only) throw new UsageError(`--${flag} is only for ${only}`);
  const { acl, auth, sasl } = values;
  if (acl !== undefined && acl !== 'open' && acl !== 'creator')
    throw new UsageError('--acl must be creator or open');
  const [path = '/', value = ''] = operands;
  return {
    command,
    path: checkPath(path),
    value,
    json: values.json ?? false,
    force: values.force ?? false,
    timeoutMs: duration('timeout', values.timeout ?? '30s'),
    knowsAcl: acl !== undefined || (auth ?? sasl ?? values['tls-cert']) === undefined,
    connect: values.connect ?? (env['ZOOKEEPER_CONNECT'] || '127.0.0.1:2181'),
    options: connectOptions(values, env),
  };
}

function isCommand(name: string | undefined): name is CommandName {
  return name !== undefined && Object.hasOwn(OPERANDS, name);
}

function parse(
  args: readonly string[],
): ReturnType<typeof parseArgs<{ options: typeof OPTIONS; allowPositionals: true }>> {
  const shielded = args.map((arg) => (/^-\d/.test(arg) ? SHIELD + arg : arg));
  try {
    return parseArgs({ args: shielded, options: OPTIONS, allowPositionals: true });
  } catch (error) {
    // The rest of Node's message is about positional arguments that start with a dash.
    throw new UsageError((error as Error).message.split(/\.\s/)[0]);
  }
}

function duration(flag: string, text: string): number {
  const [, number, unit] = /^\s*(\d+(?:\.\d+)?)\s*(ms|s|m)?\s*$/i.exec(text) ?? [];
  if (number === undefined) throw new UsageError(`--${flag} must be a time such as 500ms, 10s or 2m`);
  if (unit === undefined && Number(number) < LEAST_BARE_MS)
    throw new UsageError(`--${flag} ${number} needs a unit: ${number}s or ${number}ms`);
  return Number(number) * UNITS[(unit?.toLowerCase() ?? 'ms') as keyof typeof UNITS];
}

function connectOptions(values: Values, env: Env): ConnectOptions {
  const { auth, sasl } = values;
  const password = (flag: string): string => {
    const given = env['ZOOKEEPER_PASSWORD'];
    if (given === undefined) throw new UsageError(`--${flag} needs the password in ZOOKEEPER_PASSWORD`);
    return given;
  };
  for (const [flag, user] of Object.entries({ auth, sasl }))
    if (user?.includes(':'))
      throw new UsageError(`--${flag} takes the user alone; put the password in ZOOKEEPER_PASSWORD`);
  return {
    connectTimeout: duration('connect-timeout', values['connect-timeout'] ?? '5s'),
    auth: auth === undefined ? undefined : { scheme: 'digest', credentials: `${auth}:${password('auth')}` },
    sasl: sasl === undefined ? undefined : { username: sasl, password: password('sasl') },
    // A holder must be able to see a request to go, whichever identity it has.
    acl: values.acl === 'creator' ? [{ scheme: 'auth', id: '' }] : OPEN_ACL,
    tls: tlsOptions(values, env),
  };
}

function tlsOptions(values: Values, env: Env): ConnectionOptions | undefined {
  if ((values['tls-cert'] === undefined) !== (values['tls-key'] === undefined))
    throw new UsageError('--tls-cert and --tls-key go together');
  const passphrase = env['ZOOKEEPER_KEY_PASSPHRASE'];
  const read = (
    flag: `tls-${'ca' | 'cert' | 'key'}`,
    what: string,
    check: (pem: Buffer) => unknown,
  ): Buffer | undefined => {
    const file = values[flag];
    if (file === undefined) return undefined;
    try {
      const pem = readFileSync(file);
      check(pem);
      return pem;
    } catch (error) {
      throw new UsageError(
        `--${flag} needs ${what}, and cannot use ${quote(file)} (${(error as Error).message})`,
      );
    }
  };
  // TLS itself takes a file with no certificate for a list of no authorities.
  const ca = read('tls-ca', 'a certificate as PEM', (pem) => new X509Certificate(pem.toString()));
  const cert = read('tls-cert', 'a certificate as PEM', (pem) => createSecureContext({ cert: pem }));
  const key = read(
    'tls-key',
    "the certificate's key as PEM, with any passphrase in ZOOKEEPER_KEY_PASSPHRASE",
    (pem) => createSecureContext({ cert, key: pem, passphrase }),
  );
  return values.tls || ca || cert ? { ca, cert, key, passphrase } : undefined;
}
