import { closeSync, fdatasyncSync, openSync, readFileSync, rmSync, writeSync } from 'node:fs';
import { availableParallelism, cpus, machine, totalmem, type } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { figure } from './report.js';
import { curatorVersion, PROJECT, versionOf } from './rig/programs.js';
import type { Rig } from './rig/rig.js';
import { statusField } from './rig/zookeeper.js';
import { median, times } from './statistics.js';

function packageAt(folder: string): string {
  const manifest = readFileSync(join(PROJECT, folder, 'package.json'), 'utf8');
  const { name, version } = JSON.parse(manifest) as { name: string; version: string };
  return `${name} ${version}`;
}

/** Shows what every write pays, and gives away a data folder that is really in memory. */
function fsyncMs(folder: string): number {
  const path = join(folder, 'fsync-probe');
  const file = openSync(path, 'w');
  const samples = times(50, () => {
    const startMs = performance.now();
    writeSync(file, 'probe', 0);
    fdatasyncSync(file);
    return performance.now() - startMs;
  });
  closeSync(file);
  rmSync(path);
  return median(samples);
}

/** The share of the processors' time that is in use while we do nothing. */
export async function measureBusyShare(): Promise<number> {
  const idleMs = (): number => cpus().reduce((sum, cpu) => sum + cpu.times.idle, 0);
  const [beforeMs, startMs] = [idleMs(), performance.now()];
  await sleep(2000);
  return Math.max(0, 1 - (idleMs() - beforeMs) / cpus().length / (performance.now() - startMs));
}

export async function describeSetup(rig: Rig): Promise<Record<string, string>> {
  const { options, roundTrips, zooKeeper } = rig;
  const [server] = await statusField(zooKeeper, 'srvr', 'Zookeeper version');
  return {
    machine: `${availableParallelism()} cores of ${cpus()[0]?.model}, ${figure(totalmem() / 2 ** 30)} GiB, ${type()} ${machine()}`,
    library: `${packageAt('.')} on Node ${process.versions.node}`,
    server: `ZooKeeper ${server!.split('-')[0]} on ${versionOf('java')}, with fsync on, which takes ${figure(fsyncMs(zooKeeper.dataDir))} ms`,
    ...(rig.uses('curator') && { curator: `Curator ${curatorVersion()}` }),
    ...(rig.uses('redis') && {
      redis: `${packageAt('node_modules/redis-semaphore')}, ${packageAt('node_modules/bullmq')} and ${packageAt('node_modules/ioredis')} on Redis ${/v=(\S+)/.exec(versionOf('redis-server'))?.[1]}, which writes nothing to disk`,
    }),
    roundTrips: `Measured round trip: ${figure(roundTrips.directMs)} ms direct, ${figure(roundTrips.delayedMs)} ms through the 2 ms proxy`,
    rounds: `Rounds: ${options.rounds} of ${options.seconds} s, after ${options.warmupSeconds} s of warm-up`,
    ...(options.scoped && { scoped: 'Our side uses `withLock` and `withPermits`' }),
    ...(options.profileFolder !== undefined && { profiled: 'Our side is slowed by the profiler' }),
  };
}
