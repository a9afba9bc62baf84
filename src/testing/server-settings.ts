/** How a throwaway server is configured, wherever it runs: quick to start, to expire and to reap. */

export type Settings = Readonly<Record<string, string | number | boolean>>;

export const START_TIMEOUT_MS = 60_000;

const CONFIG: Settings = {
  tickTime: 100,
  minSessionTimeout: 200,
  maxSessionTimeout: 3_600_000,
  maxClientCnxns: 0,
  forceSync: 'no',
  preAllocSize: 1024,
  'admin.enableServer': false,
  '4lw.commands.whitelist': '*',
};

const PROPERTIES: Settings = {
  'znode.container.checkIntervalMs': 200,
  'znode.container.maxPerMinute': 10_000_000,
  'zookeeper.jmx.log4j.disable': true,
};

export const QUICK_START_FLAGS: readonly string[] = [
  '-XX:+UseSerialGC',
  '-XX:TieredStopAtLevel=1',
  '-XX:-UsePerfData',
  '-Xmx512m',
];

/** The text of a zoo.cfg. */
export function configFile(overrides: Settings): string {
  return Object.entries({ ...CONFIG, ...overrides })
    .map(([key, value]) => `${key}=${String(value).replaceAll('\\', '\\\\')}\n`)
    .join('');
}

/** The JVM's `-D` arguments. */
export function propertyFlags(overrides: Settings = {}): string[] {
  return Object.entries({ ...PROPERTIES, ...overrides }).map(([key, value]) => `-D${key}=${value}`);
}
