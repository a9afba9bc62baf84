// A task centre: workers elect a leader and drain a queue. The leader is killed half way, and no job is lost.
import { setTimeout as sleep } from 'node:timers/promises';
import { first, firstValueFrom } from 'rxjs';
import { say } from '../support/child.js';
import { RealEnsemble } from '../support/ensemble.js';
import { JOBS, taskCentre } from './centre.js';

await using ensemble = await RealEnsemble.open();
const { workers, election, jobs, unfinished } = taskCentre(await ensemble.connect('main'));

const script = new URL('worker.ts', import.meta.url);
const processes = ['worker-1', 'worker-2', 'worker-3'].map((name) => ensemble.spawn(name, script));
for (let job = 1; job <= JOBS; job++) await jobs.put(`job-${job}`);
await workers.awaitSize(processes.length);

const leaderId = await firstValueFrom(election.leader$.pipe(first((id) => id !== null)));
const leader = processes.find(({ name }) => name === leaderId)!;
const followers = processes.filter((each) => each !== leader);

say('main', `typing "start" at ${followers[0]!.name}`);
followers[0]!.type('start');

await firstValueFrom(unfinished.count$.pipe(first((count) => count <= JOBS / 2)));
await sleep(100); // Into the middle of a job.
say('main', `half way: kill -9 ${leader.name}`);
await leader.kill('SIGKILL');

const exits = await Promise.all(followers.map(({ exited }) => exited));
say('main', `the others exited with ${exits.join(' and ')}`);
say('main', `${JOBS - (await unfinished.getCount())} of ${JOBS} jobs done`);
