/**
 * Installs the system packages that a command needs and this machine lacks, saying so first.
 * Usage: ensure-system.ts <need>...
 *
 * Docker is no substitute for `zookeeper` here: the tests kill, restart and reconfigure their servers.
 */
import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { findLocalInstall } from '../src/testing/local-install.js';

type Command = readonly [program: string, ...args: string[]];

interface Need {
  isMet(): boolean;
  readonly apt: string;
  readonly brew?: string;
}

const runs = (...[program, ...args]: Command): boolean =>
  spawnSync(program, args, { stdio: 'ignore' }).status === 0;

const NEEDS: Record<string, Need> = {
  zookeeper: { isMet: () => findLocalInstall() !== undefined, apt: 'zookeeper', brew: 'zookeeper' },
  jdk: { isMet: () => runs('javac', '-version'), apt: 'default-jdk-headless', brew: 'openjdk' },
  openssl: { isMet: () => runs('openssl', 'version'), apt: 'openssl', brew: 'openssl' },
  maven: { isMet: () => runs('mvn', '--version'), apt: 'maven', brew: 'maven' },
  curator: {
    isMet: () => Boolean(process.env['CURATOR_HOME']) || existsSync('/usr/share/java/curator-recipes.jar'),
    apt: 'libcurator-recipes-java',
  },
  kazoo: { isMet: () => runs('/usr/bin/python3', '-c', 'import kazoo'), apt: 'python3-kazoo' },
  redis: { isMet: () => runs('redis-server', '--version'), apt: 'redis-server', brew: 'redis' },
};

function installCommands(needs: readonly Need[]): Command[] | undefined {
  if (runs('apt-get', '--version')) {
    const commands: Command[] = [
      ['apt-get', 'update'],
      ['env', 'DEBIAN_FRONTEND=noninteractive', 'apt-get', 'install', '-y', ...needs.map(({ apt }) => apt)],
    ];
    return process.getuid?.() === 0 ? commands : commands.map((command) => ['sudo', ...command]);
  }
  const formulas = needs.flatMap(({ brew }) => brew ?? []);
  return formulas.length === needs.length && runs('brew', '--version')
    ? [['brew', 'install', ...formulas]]
    : undefined;
}

function run([program, ...args]: Command): void {
  // With nobody to type a password, sudo must fail rather than wait.
  const flags = program === 'sudo' && !process.stdin.isTTY ? ['-n'] : [];
  spawnSync(program, [...flags, ...args], { stdio: ['inherit', 2, 2] });
}

/** Gives what the user must do, if anything. */
function ensure(names: readonly string[]): string | undefined {
  const findMissing = (): string[] => names.filter((name) => !NEEDS[name]!.isMet());
  const missing = findMissing();
  if (missing.length === 0) return undefined;
  console.error(`This command needs what is not installed here: ${missing.join(', ')}.`);
  const commands = installCommands(missing.map((name) => NEEDS[name]!));
  if (!commands) {
    return (
      'No package manager here has it, so install it by hand. For ZooKeeper, unpack a binary release ' +
      'from https://zookeeper.apache.org and run:\n\n  ZOOKEEPER_HOME=/path/to/the/release npm test'
    );
  }
  const line = commands.map((command) => command.join(' ')).join(' && ');
  console.error(`Installing the system's packages: ${line}`);
  // The outcome decides, not the exit codes: an update fails over one stale source, and the install still works.
  commands.forEach(run);
  return findMissing().length === 0 ? undefined : `That did not work. Run this, then try again:\n\n  ${line}`;
}

const advice = ensure(process.argv.slice(2));
if (advice !== undefined) {
  console.error(advice);
  process.exitCode = 1;
}
