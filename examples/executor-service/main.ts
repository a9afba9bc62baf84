// Two clerks count the words of three letters. One letter is blank, and its job fails.
import { setTimeout as sleep } from 'node:timers/promises';
import { AtomicLong, ExecutionError, ExecutorService, UnrecoverableError } from 'zookeeper-concurrent';
import { openEnsemble } from '../support/ensemble.js';

async function countWords(letter: string): Promise<number> {
  await readings.incrementAndGet();
  await sleep(100);
  // Any other error would have the job tried again.
  if (letter === '') throw new UnrecoverableError('the letter is blank');
  return letter.split(' ').length;
}

await using ensemble = await openEnsemble();
const officeFor = async (name: string) =>
  new ExecutorService<string, number>(await ensemble.connect(name), '/office');
const readings = new AtomicLong(await ensemble.connect('tally'), '/readings');
const shutdown = new AbortController();
const clerks = ['ann', 'ben'].map(async (name) =>
  (await officeFor(name)).work(countWords, { signal: shutdown.signal }),
);

const office = await officeFor('main');
const letters = ['please send more ink', '', 'the ink has come at last'];
const futures = await Promise.all(letters.map((letter) => office.submit(letter)));

for (const future of futures) {
  try {
    console.log(`${await future.get()} words`);
  } catch (error) {
    if (!(error instanceof ExecutionError)) throw error;
    console.log(`failed: ${(error.cause as Error).message}`);
  }
}
shutdown.abort();
await Promise.all(clerks);
console.log(`letters read: ${await readings.get()}`);
