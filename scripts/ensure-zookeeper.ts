/** Runs before the tests, which always include a real server: installs one if there is no way to start one. */
import { spawnSync } from 'node:child_process';
import { containerObstacle } from '../src/testing/container.js';
import { findLocalInstall } from '../src/testing/local-install.js';

type Command = readonly [program: string, ...args: string[]];

const has = (program: string): boolean => !spawnSync(program, ['--version'], { stdio: 'ignore' }).error;

function installCommands(): Command[] | undefined {
  if (has('apt-get')) {
    const commands: Command[] = [
      ['apt-get', 'update'],
      ['env', 'DEBIAN_FRONTEND=noninteractive', 'apt-get', 'install', '-y', 'zookeeper'],
    ];
    return process.getuid?.() === 0 ? commands : commands.map((command) => ['sudo', ...command]);
  }
  return has('brew') ? [['brew', 'install', 'zookeeper']] : undefined;
}

function run([program, ...args]: Command): void {
  // With nobody to type a password, sudo must fail rather than wait.
  const flags = program === 'sudo' && !process.stdin.isTTY ? ['-n'] : [];
  spawnSync(program, [...flags, ...args], { stdio: 'inherit' });
}

/** Gives what the user must do, if anything. */
async function ensureZooKeeper(): Promise<string | undefined> {
  if (findLocalInstall()) return undefined;
  const obstacle = await containerObstacle();
  if (obstacle === undefined) return undefined;

  console.error(`The tests need a real ZooKeeper, but none is installed and ${obstacle}.`);
  const commands = installCommands();
  if (!commands) {
    return (
      'There is no apt-get or brew to install it with. Install Java, unpack a binary release from ' +
      'https://zookeeper.apache.org, and run:\n\n  ZOOKEEPER_HOME=/path/to/the/release npm test'
    );
  }
  const line = commands.map((command) => command.join(' ')).join(' && ');
  console.error(`Installing the system's package: ${line}`);
  // The outcome decides, not the exit codes: an update fails over one stale source, and the install still works.
  commands.forEach(run);
  return findLocalInstall() ? undefined : `That did not work. Run this, then the tests again:\n\n  ${line}`;
}

const advice = await ensureZooKeeper().catch((error: Error) => error.message);
if (advice !== undefined) {
  console.error(advice);
  process.exitCode = 1;
}
