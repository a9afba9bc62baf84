// Registers, stands for leader, and works through the queue from the command "start" to the command "stop".
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { connect, HoldLostError } from 'zookeeper-concurrent';
import { taskCentre } from './centre.js';

// The session timeout is how long a dead worker keeps its job and its leadership.
await using zk = await connect(process.env.ZOOKEEPER_CONNECT!, {
  name: process.env.NAME,
  sessionTimeout: 3000,
});
const { workers, election, commands, jobs, unfinished } = taskCentre(zk);
const stop = new AbortController();
const { signal } = stop;
let draining: Promise<void> | undefined;

function obey(command: string): void {
  console.log(`heard "${command}"`);
  if (command === 'start') draining ??= drain().catch(unlessStopped);
  if (command === 'stop') stop.abort();
}

async function drain(): Promise<never> {
  for (;;) {
    await jobs.withItem(perform, { signal }).catch((error: unknown) => {
      // This worker was out of touch for too long, and its job has gone back to the queue.
      if (!(error instanceof HoldLostError)) throw error;
    });
  }
}

async function perform(job: string): Promise<void> {
  console.log(`took ${job}`);
  await sleep(200);
  console.log(`did ${job}`);
  // A crash just after this line has the job done again, but the id has it counted once.
  await unfinished.countDown({ id: job });
}

function unlessStopped(error: unknown): void {
  if (!signal.aborted) throw error;
}

// Listening comes before registering, so a command reaches every registered worker.
commands.messages$.subscribe(obey);
await commands.ready();
await workers.join(zk.name);
console.log('registered');

// Any worker can broadcast: this one passes on what is typed at it.
const keyboard = createInterface(process.stdin).on('line', (command) => void commands.publish(command));

// The leader's duty is to send everyone home. If it dies, the next in line takes that over.
await election
  .lead(
    async (leadership) => {
      console.log('is the leader');
      await unfinished.await({ signal: leadership.signal });
      await commands.publish('stop');
    },
    { signal },
  )
  .catch(unlessStopped);

await draining;
keyboard.close();
