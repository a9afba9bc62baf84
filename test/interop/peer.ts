/**
 * Another library's client, in a process of its own. It prints `ready`, and then answers each line of the form
 * `lock|try|unlock mutex|read|write <path>` with `yes` or `no`. Its nodes carry the name `peer`.
 * The verb `keepsPlace` asks whether its release of Curator keeps its place in line on a downgrade.
 */
import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { filter, firstValueFrom, map, timeout, type Observable } from 'rxjs';
import { afterAll, beforeAll } from 'vitest';
import type { LockState, Participant } from 'zookeeper-concurrent';
import { QUICK_START_FLAGS } from '../../src/testing/server-settings.js';
import { Child } from '../faults/child.js';
import type { RealWorld } from '../support/world.js';

const PYTHON = '/usr/bin/python3';
const DEBIAN_JARS = ['curator-recipes', 'slf4j-nop'].map((name) => `/usr/share/java/${name}.jar`);

const beside = (name: string) => fileURLToPath(new URL(name, import.meta.url));
const runs = (command: string, ...args: string[]) => spawnSync(command, args).status === 0;

function need(isInstalled: boolean, packages: string): void {
  if (!isInstalled)
    throw new Error(`This test needs the real client: run \`sudo apt-get install ${packages}\``);
}

/** The jars in the folder `CURATOR_HOME`, or else Debian's. */
function curatorClassPath(): string {
  const home = process.env.CURATOR_HOME;
  if (home) return `${home}/*`;
  need(DEBIAN_JARS.every(existsSync), 'libcurator-recipes-java');
  return DEBIAN_JARS.join(':');
}

export function curator(connectString: string): Child {
  need(runs('javac', '-version'), 'default-jdk-headless');
  const program = ['-cp', curatorClassPath(), beside('CuratorPeer.java'), connectString];
  return new Child('java', [...QUICK_START_FLAGS, ...program]);
}

export function kazoo(connectString: string): Child {
  need(runs(PYTHON, '-c', 'import kazoo'), 'python3-kazoo');
  return new Child(PYTHON, [beside('kazoo_peer.py'), connectString]);
}

/** Starts a peer for the enclosing suite, and gives a way to use its locks. */
export function usePeer(world: RealWorld, start: (connectString: string) => Child) {
  let child: Child | undefined;
  beforeAll(() => (child = start(world.server.connectString)).nextLine());
  afterAll(() => child?.[Symbol.asyncDispose]());
  return (kind: 'mutex' | 'read' | 'write', path: string) => {
    const ask = async (verb: string) => (await child!.ask(`${verb} ${kind} ${path}`)) === 'yes';
    return {
      lock: () => ask('lock'),
      tryLock: () => ask('try'),
      unlock: () => ask('unlock'),
      keepsPlace: () => ask('keepsPlace'),
    };
  };
}

/** Waits until `state$` shows a line such as `'peer exclusive | us shared'`: the holders, then the waiters. */
export async function untilShown({ state$ }: { state$: Observable<LockState> }, line: string): Promise<void> {
  const list = (entries: readonly Participant[]) =>
    entries.map(({ name, mode }) => `${name} ${mode}`).join(', ');
  let shown = '';
  await firstValueFrom(
    state$.pipe(
      map(({ holders, waiters }) => (shown = `${list(holders)} | ${list(waiters)}`.trim())),
      filter((each) => each === line),
      timeout({ first: 20_000 }),
    ),
  ).catch((cause: unknown) => {
    throw new Error(`state$ shows '${shown}', not '${line}'`, { cause });
  });
}
