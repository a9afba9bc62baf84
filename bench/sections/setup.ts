import { closeSync, fdatasyncSync, openSync, readFileSync, rmSync, writeSync } from 'node:fs';
import { availableParallelism, cpus, loadavg, machine, release, totalmem, type } from 'node:os';
import { join } from 'node:path';
import { figure, printSection } from '../report.js';
import { curatorVersion, PROJECT, versionOf } from '../rig/programs.js';
import type { Rig } from '../rig/rig.js';
import { statusField } from '../rig/zookeeper.js';
import { median, times } from '../statistics.js';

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

export async function setup(rig: Rig): Promise<void> {
  const { options, roundTrips, zooKeeper } = rig;
  const [server] = await statusField(zooKeeper, 'srvr', 'Zookeeper version');
  const lines = [
    `${availableParallelism()} cores of ${cpus()[0]?.model}, ${figure(totalmem() / 2 ** 30)} GiB, ${type()} ${release()} ${machine()}; load average ${figure(loadavg()[0]!)} at the start`,
    `${packageAt('.')} on Node ${process.versions.node}`,
    `ZooKeeper ${server!.split('-')[0]} on ${versionOf('java')}: one server with fsync on, which takes ${figure(fsyncMs(zooKeeper.dataDir))} ms`,
    rig.uses('curator') && `Curator ${curatorVersion()}`,
    rig.uses('redis') &&
      `${packageAt('node_modules/redis-semaphore')} and ${packageAt('node_modules/ioredis')} on Redis ${/v=(\S+)/.exec(versionOf('redis-server'))?.[1]}, which writes nothing to disk`,
    roundTrips &&
      `Measured round trip: ${figure(roundTrips.directMs)} ms direct, ${figure(roundTrips.delayedMs)} ms through the 2 ms proxy`,
    `Rounds: ${options.rounds} of ${options.seconds} s, after ${options.warmupSeconds} s of warm-up`,
    options.scoped && 'Our side uses `withLock` and `withPermits`',
    options.profileFolder !== undefined && 'Our side is slowed by the profiler',
  ];
  printSection('Setup', lines.flatMap((line) => (line ? [`- ${line}`] : [])).join('\n'));
}
