// A task centre: three workers share out jobs and a schedule. One is killed in the middle of a job, and none is lost.
import { ExecutorService } from 'zookeeper-concurrent';
import { say } from '../support/child.js';
import { RealEnsemble } from '../support/ensemble.js';

await using ensemble = await RealEnsemble.open();
const jobs = new ExecutorService<number, number>(await ensemble.connect('main'), '/jobs');
const workers = [1, 2, 3].map((i) => ensemble.spawn(`worker-${i}`, new URL('worker.ts', import.meta.url)));
await Promise.all(workers.map((worker) => worker.printed('is ready')));

const futures = await Promise.all(Array.from({ length: 24 }, (_, i) => jobs.submit(i + 1)));
const victim = workers.shift()!;
await victim.printed('took job');
say('main', `kill -9 ${victim.name}`);
await victim.kill('SIGKILL');

const squares = await Promise.all(futures.map((future) => future.get()));
say('main', `${squares.length} jobs done; their results add up to ${squares.reduce((a, b) => a + b)}`);
const exits = await Promise.all(workers.map((worker) => worker.kill('SIGTERM')));
say('main', `the others exited with ${exits.join(' and ')}`);
