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
import { launchZooKeeper, startCounting, type Counters } from './zookeeper.js';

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

export interface Sample extends Timing, Counters {}

type Ports = Partial<Record<Link, number>>;

/** Long enough for the clean-up that a run leaves to the background, which is part of its cost. */
const SETTLE_MS = 70;
const SLOWEST_WRITES_A_SECOND = 250;
/** Many cheap operations, to get the server and a driver compiled quickly. */
const WARMING: Load = { shape: 'keys', clients: 1, tasks: 32 };

/** The servers, the proxy and the drivers. */
export class Rig implements AsyncDisposable {
  readonly options: Options;
  zooKeeper!: LocalServer;
  roundTrips: RoundTrips | undefined;
  readonly #cleanUps: (() => Promise<unknown>)[] = [];
  readonly #drivers = new Map<string, Child>();
  #folder!: string;
  #admin!: Client;
  #proxy: Child | undefined;
  #zooKeeperPorts: Ports = {};
  #redisPorts: Ports = {};
  #roots = 0;

  constructor(options: Options) {
    this.options = options;
  }

  uses(side: Side): boolean {
    return this.options.workloads.some(({ sides }) => sides.includes(side));
  }

  async start(): Promise<void> {
    if (this.uses('redis')) versionOf('redis-server');
    progress('compiling the drivers');
    await this.#compile();
    progress('starting the servers');
    if (this.options.links.includes('2ms')) {
      const flags = ['-XX:+UseSerialGC', '-XX:TieredStopAtLevel=1', '-cp', this.#folder];
      this.#proxy = this.#own(new Child('The proxy', 'java', [...flags, 'DelayProxy']));
      this.roundTrips = await calibrate(this.#proxy);
    }
    this.zooKeeper = this.#own(await launchZooKeeper());
    this.#zooKeeperPorts = await this.#portsTo(this.zooKeeper.port);
    if (this.uses('redis')) this.#redisPorts = await this.#portsTo(this.#own(await launchRedis()).port);
    // So long a session sends no heartbeat into the counts.
    this.#admin = await connect(this.zooKeeper.connectString, { sessionTimeout: 3_600_000 });
    this.#cleanUps.push(() => this.#admin.close());
    await this.#admin.create(KEYS);
    await Promise.all(times(KEY_COUNT, (key) => this.#admin.create(`${KEYS}/${key}`)));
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

  async warmUp(load: Load, side: Side, multiple = 1): Promise<void> {
    const seconds = multiple * this.options.warmupSeconds;
    if (seconds > 0) await this.measure({ load, side, link: 'direct', seconds });
  }

  async newRoot(): Promise<string> {
    const root = `/run-${++this.#roots}`;
    await this.#admin.create(root);
    return root;
  }

  async prepare(driver: Child, { load, side, link, firstOps }: Run, root: string): Promise<void> {
    const port = (side === 'redis' ? this.#redisPorts : this.#zooKeeperPorts)[link]!;
    const mode = [side, this.options.scoped && 'scoped', firstOps && 'young'].filter(Boolean).join(',');
    const { shape, clients, tasks, holdMs = 0 } = load;
    // Filling a map takes a write for each task.
    await driver.ask(
      ['prepare', shape, clients, tasks, holdMs, `127.0.0.1:${port}`, root, mode],
      tasks / SLOWEST_WRITES_A_SECOND,
    );
  }

  async measure(run: Run): Promise<Sample> {
    const driver = await this.driver(run.side);
    await this.prepare(driver, run, await this.newRoot());
    const { profileFolder } = this.options;
    if (profileFolder !== undefined && run.label && (run.side === 'default' || run.side === 'fair')) {
      await driver.ask(['profile', resolve(profileFolder, `${run.label}.cpuprofile`)]);
    }
    const counted = await startCounting(this.zooKeeper);
    const timing = await driver.ask<Timing>(
      ['run', run.seconds, ...(run.firstOps ? [run.firstOps] : [])],
      run.seconds,
    );
    await sleep(SETTLE_MS);
    const counters = await counted();
    await driver.ask(['finish']);
    return { ...timing, ...counters };
  }

  async [Symbol.asyncDispose](): Promise<void> {
    for (const cleanUp of this.#cleanUps.splice(0).reverse()) await cleanUp();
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
    return { direct: port, '2ms': this.#proxy && (await delayedPort(this.#proxy, port)) };
  }

  #own<T extends { stop(): Promise<void> }>(resource: T): T {
    this.#cleanUps.push(() => resource.stop());
    return resource;
  }
}
