import { mkdirSync, mkdtempSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { connect, type Client } from 'zookeeper-concurrent';
import type { LocalServer } from '../../src/testing/local-server.js';
import { startWatchdog } from '../../src/testing/watchdog.js';
import type { Options } from '../options.js';
import { KEY_COUNT, KEYS, type Load, type Timing } from '../protocol.js';
import { progress } from '../report.js';
import { times } from '../statistics.js';
import type { Link, Side } from '../workloads.js';
import { Child } from './child.js';
import { calibrate, delayedPort, type RoundTrips } from './delay.js';
import { compileJava, compileNode, CURATOR_JARS, PROJECT, versionOf } from './programs.js';
import { launchRedis } from './redis-server.js';
import { launchEnsemble, launchZooKeeper, startCounting, type Counters } from './zookeeper.js';

export interface Run {
  readonly load: Load;
  readonly side: Side;
  readonly link: Link;
  readonly seconds: number;
  /** Makes this a young run: it times the objects' first use too, and ends after about so many operations. */
  readonly firstOps?: number;
  /** Names the run's CPU profile. A run without one is never profiled. */
  readonly label?: string;
}

export interface Sample extends Timing, Counters {
  /** Both ways through the proxy, so none on a direct link. */
  readonly bytes: number;
}

/** One server or an ensemble, with the client that makes each run's root there. */
interface Site {
  readonly servers: readonly LocalServer[];
  readonly admin: Client;
}

type Ports = Partial<Record<Link, number>>;

/** Long enough for the clean-up that a run leaves to the background, which is part of its cost. */
const SETTLE_MS = 70;
const SLOWEST_WRITES_A_SECOND = 250;
/** Many cheap operations, to get the server and a driver compiled quickly. */
const WARMING: Load = { shape: 'keys', clients: 1, tasks: 32 };
/** Between them, these have every server read, write and watch. */
const ENSEMBLE_WARMING: Load[] = [
  { shape: 'readWrite', clients: 3, tasks: 16 },
  { shape: 'queue', clients: 3, tasks: 16 },
  { shape: 'lock', clients: 9, tasks: 1 },
];

/** The servers, the proxy and the drivers. */
export class Rig implements AsyncDisposable {
  readonly options: Options;
  zooKeeper!: LocalServer;
  roundTrips!: RoundTrips;
  readonly #cleanUps: (() => Promise<unknown>)[] = [];
  readonly #drivers = new Map<string, Child>();
  readonly #warmed = new Set<string>();
  #folder!: string;
  #single!: Site;
  #ensemble: Promise<Site> | undefined;
  #proxy!: Child;
  #zooKeeperPorts: Ports = {};
  #redisPorts: Ports = {};
  #roots = 0;

  constructor(options: Options) {
    this.options = options;
  }

  uses(side: Side): boolean {
    const { sections, workloads, sides } = this.options;
    if (side !== 'redis') return sides.includes(side);
    return sections.includes('compare') && workloads.some((workload) => workload.sides.includes(side));
  }

  async start(): Promise<void> {
    if (this.uses('redis')) versionOf('redis-server');
    progress('compiling the drivers');
    await this.#compile();
    progress('starting the servers');
    const flags = ['-XX:+UseSerialGC', '-XX:TieredStopAtLevel=1', '-cp', this.#folder];
    this.#proxy = this.#own(new Child('The proxy', 'java', [...flags, 'DelayProxy']));
    this.roundTrips = await calibrate(this.#proxy);
    this.zooKeeper = this.#own(await launchZooKeeper());
    this.#zooKeeperPorts = await this.#portsTo(this.zooKeeper.port);
    if (this.uses('redis')) this.#redisPorts = await this.#portsTo(this.#own(await launchRedis()).port);
    this.#single = await this.#furnish([this.zooKeeper]);
  }

  /** Starts one of the programs in `bench/node`. */
  startNode(program: string, ...flags: string[]): Child {
    const file = join(this.#folder, 'node', `${program}.js`);
    return this.#own(new Child(`Node's ${program}`, process.execPath, [...flags, file]));
  }

  /** The process that runs a side, which is started and warmed up on first use. */
  async driver(side: Side): Promise<Child> {
    const key = side === 'fair' ? 'default' : side;
    const known = this.#drivers.get(key);
    if (known) return known;
    const classPath = [this.#folder, ...CURATOR_JARS].join(':');
    const driver =
      side === 'curator'
        ? this.#own(new Child("Curator's driver", 'java', ['-cp', classPath, 'CuratorDriver']))
        : this.startNode(side === 'redis' ? 'redis-driver' : 'driver');
    this.#drivers.set(key, driver);
    progress(`warming up the ${key} driver`);
    await this.warmUp(WARMING, side, side === 'redis' ? 1 : 3);
    return driver;
  }

  /** A driver that has failed may still be running its tasks. The next run starts new ones. */
  async stopDrivers(): Promise<void> {
    await Promise.all([...this.#drivers.values()].map((driver) => driver.stop()));
    this.#drivers.clear();
    this.#warmed.clear();
  }

  /** Does nothing for a load that this side's driver has been warmed with. */
  async warmUp(load: Load, side: Side, multiple = 1): Promise<void> {
    const [key, seconds] = [JSON.stringify([load, side]), multiple * this.options.warmupSeconds];
    if (seconds === 0 || this.#warmed.has(key)) return;
    this.#warmed.add(key);
    await this.measure({ load, side, link: 'direct', seconds });
  }

  async newRoot({ admin } = this.#single): Promise<string> {
    const root = `/run-${++this.#roots}`;
    await admin.create(root);
    return root;
  }

  async prepare(
    driver: Child,
    { load, side, link, firstOps }: Run,
    root: string,
    site = this.#single,
  ): Promise<void> {
    const port = (side === 'redis' ? this.#redisPorts : this.#zooKeeperPorts)[link];
    const servers =
      link === 'ensemble' ? site.servers.map((each) => each.connectString).join(',') : `127.0.0.1:${port}`;
    const mode = [side, this.options.scoped && 'scoped', firstOps && 'young'].filter(Boolean).join(',');
    const { shape, clients, tasks, holdMs = 0 } = load;
    // Filling a map takes a write for each task.
    await driver.ask(
      ['prepare', shape, clients, tasks, holdMs, servers, root, mode],
      tasks / SLOWEST_WRITES_A_SECOND,
    );
  }

  async measure(run: Run): Promise<Sample> {
    return this.#measure(
      run,
      await (run.link === 'ensemble' ? (this.#ensemble ??= this.#startEnsemble()) : this.#single),
    );
  }

  async [Symbol.asyncDispose](): Promise<void> {
    for (const cleanUp of this.#cleanUps.splice(0).reverse()) await cleanUp();
  }

  async #measure(run: Run, site: Site): Promise<Sample> {
    const driver = await this.driver(run.side);
    await this.prepare(driver, run, await this.newRoot(site), site);
    const { profileFolder } = this.options;
    if (profileFolder !== undefined && run.label && (run.side === 'default' || run.side === 'fair')) {
      await driver.ask(['profile', resolve(profileFolder, `${run.label}.cpuprofile`)]);
    }
    const proxied = async (): Promise<number> => (await this.#proxy.ask<{ bytes: number }>(['bytes'])).bytes;
    const [counted, bytesBefore] = [await startCounting(site.servers), await proxied()];
    const timing = await driver.ask<Timing>(
      ['run', run.seconds, ...(run.firstOps ? [run.firstOps] : [])],
      run.seconds,
    );
    await sleep(SETTLE_MS);
    const counters = { ...(await counted()), bytes: (await proxied()) - bytesBefore };
    await driver.ask(['finish']);
    return { ...timing, ...counters };
  }

  async #furnish(servers: readonly LocalServer[]): Promise<Site> {
    // So long a session sends no heartbeat into the counts.
    const admin = await connect(servers[0]!.connectString, { sessionTimeout: 3_600_000 });
    this.#cleanUps.push(() => admin.close());
    await admin.create(KEYS);
    await Promise.all(times(KEY_COUNT, (key) => admin.create(`${KEYS}/${key}`)));
    return { servers, admin };
  }

  async #startEnsemble(): Promise<Site> {
    progress('starting and warming up three servers');
    const site = await this.#furnish(await launchEnsemble((server) => this.#own(server)));
    const seconds = 4 * this.options.warmupSeconds;
    for (const load of seconds > 0 ? ENSEMBLE_WARMING : []) {
      await this.#measure({ load, side: 'fair', link: 'ensemble', seconds }, site);
    }
    return site;
  }

  async #compile(): Promise<void> {
    mkdirSync(join(PROJECT, 'temp'), { recursive: true });
    this.#folder = mkdtempSync(join(PROJECT, 'temp', 'bench-'));
    const watchdog = startWatchdog(this.#folder);
    this.#cleanUps.push(
      () => watchdog.dismiss(),
      () => rm(this.#folder, { recursive: true, force: true }),
    );
    compileNode(this.#folder);
    await compileJava(this.#folder, this.uses('curator'));
  }

  async #portsTo(port: number): Promise<Ports> {
    return { direct: port, '2ms': await delayedPort(this.#proxy, port) };
  }

  #own<T extends { stop(): Promise<void> }>(resource: T): T {
    this.#cleanUps.push(() => resource.stop());
    return resource;
  }
}
