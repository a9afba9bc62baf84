// One worker of the task centre: it does jobs, and takes its turn at the progress report, until SIGTERM.
import { setTimeout as sleep } from 'node:timers/promises';
import { firstValueFrom } from 'rxjs';
import { connect, ExecutorService, ScheduledExecutorService, TimeUnit } from 'zookeeper-concurrent';

// The session timeout is how long a dead worker keeps its job.
const zk = await connect(process.env.ZOOKEEPER_CONNECT!, { name: process.env.NAME, sessionTimeout: 3000 });
const jobs = new ExecutorService<number, number>(zk, '/jobs');
process.once('SIGTERM', () => void zk.close({ drain: 10_000 }));

// Every worker makes this call, and each tick runs in one of them.
const report = async () => console.log(`reports ${(await firstValueFrom(jobs.state$)).waiting} waiting`);
await new ScheduledExecutorService(zk, '/schedules').scheduleAtFixedRate(
  'report',
  report,
  1,
  1,
  TimeUnit.SECONDS,
);

console.log('is ready');
await jobs.work(async (n, { attempt, signal }) => {
  console.log(`took job ${n}, attempt ${attempt}`);
  await sleep(300, undefined, { signal });
  return n * n;
});
