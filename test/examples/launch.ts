import { execFile } from 'node:child_process';
import { promisify } from 'node:util';

/** Runs a command as a user would, in a pipe and with no ensemble named unless `env` names one. */
export function launch(command: string, args: string[], env: NodeJS.ProcessEnv = {}) {
  return promisify(execFile)(command, args, {
    env: { ...process.env, ZOOKEEPER_CONNECT: undefined, FORCE_COLOR: undefined, ...env },
    timeout: 100_000,
  });
}

/** The same for a script under examples, followed by its arguments. */
export function launchExample(commandLine: string, env?: NodeJS.ProcessEnv) {
  return launch(process.execPath, ['--import', 'tsx', ...`examples/${commandLine}`.split(' ')], env);
}

/** Gives what the script printed. It must succeed, with no warning. */
export async function outputOf(commandLine: string, env?: NodeJS.ProcessEnv): Promise<string> {
  const { stdout, stderr } = await launchExample(commandLine, env);
  if (stderr) throw new Error(`${commandLine} wrote to stderr:\n${stderr}\nand to stdout:\n${stdout}`);
  return stdout;
}

/** For a suite whose tests each start several processes, at the same time. */
export const SLOW = { concurrent: true, timeout: 120_000 };

/** The environment of a machine with no Java, and so no ZooKeeper, and no testcontainers. */
export const BARE_MACHINE = {
  PATH: '',
  JAVA_HOME: undefined,
  ZOOKEEPER_HOME: undefined,
  NODE_OPTIONS: `--import ${new URL('without-zookeeper.mjs', import.meta.url).href}`,
};
