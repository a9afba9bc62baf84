import { existsSync, readdirSync } from 'node:fs';
import { delimiter, join } from 'node:path';

/** What it takes to run a ZooKeeper that is installed on this machine. */
export interface LocalInstall {
  readonly java: string;
  readonly classPath: readonly string[];
}

const DEBIAN_JAR = '/usr/share/java/zookeeper.jar';
/** What Debian's jar leaves off its class path: a logger, to say why a start failed, and a part of TLS. */
const DEBIAN_EXTRAS = ['/usr/share/java/slf4j-simple.jar', '/usr/share/java/netty-codec.jar'];
const HOMEBREW_PREFIXES = ['/opt/homebrew', '/usr/local', '/home/linuxbrew/.linuxbrew'];

/**
 * Looks in `ZOOKEEPER_HOME`, then for Debian's package, then for Homebrew's.
 * A `ZOOKEEPER_HOME` that cannot be run is an error, never a reason to run something else.
 */
export function findLocalInstall(): LocalInstall | undefined {
  const home = process.env['ZOOKEEPER_HOME'];
  if (home) return installAt(home);
  const java = findJava();
  const classPath = debianJars() ?? homebrewJars();
  return java && classPath ? { java, classPath } : undefined;
}

function installAt(home: string): LocalInstall {
  const classPath = jarsUnder(home);
  if (!classPath) {
    throw new Error(`ZOOKEEPER_HOME must hold a ZooKeeper release, but ${home} has no zookeeper jar`);
  }
  const java = findJava();
  if (!java) throw new Error(`The ZooKeeper in ${home} needs Java, but none is in JAVA_HOME or on the PATH`);
  return { java, classPath };
}

function debianJars(): string[] | undefined {
  return existsSync(DEBIAN_JAR) ? [DEBIAN_JAR, ...DEBIAN_EXTRAS].filter(existsSync) : undefined;
}

function homebrewJars(): string[] | undefined {
  return homebrewFormula('zookeeper').map(jarsUnder).find(Boolean);
}

function homebrewFormula(name: string): string[] {
  const prefixes = [process.env['HOMEBREW_PREFIX'], ...HOMEBREW_PREFIXES];
  return prefixes.flatMap((prefix) => (prefix ? [join(prefix, 'opt', name)] : []));
}

function jarsUnder(home: string): string[] | undefined {
  const jars = ['.', 'lib', 'libexec', 'libexec/lib']
    .map((folder) => join(home, folder))
    .filter(existsSync)
    .flatMap((folder) => readdirSync(folder).map((name) => join(folder, name)))
    .filter((file) => file.endsWith('.jar'));
  return jars.some((jar) => /[\\/]zookeeper(-\d[^\\/]*)?\.jar$/.test(jar)) ? jars : undefined;
}

function findJava(): string | undefined {
  // Homebrew's JDK goes before the PATH, where macOS keeps a `java` that only offers to install one.
  const homes = [process.env['JAVA_HOME'], ...homebrewFormula('openjdk')];
  const folders = [
    ...homes.flatMap((home) => (home ? [join(home, 'bin')] : [])),
    ...(process.env['PATH'] ?? '').split(delimiter).filter(Boolean),
  ];
  const program = process.platform === 'win32' ? 'java.exe' : 'java';
  return folders.map((folder) => join(folder, program)).find(existsSync);
}
