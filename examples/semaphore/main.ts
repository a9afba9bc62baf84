// A car park has three spaces, and a bus needs two. Whoever does not fit gives up, or waits.
import { setTimeout as sleep } from 'node:timers/promises';
import { Semaphore, TimeUnit } from 'zookeeper-concurrent';
import { openEnsemble } from '../support/ensemble.js';

const spacesFor = async (name: string) => new Semaphore(await ensemble.connect(name), '/spaces', 3);

async function tryToPark(name: string, size: number): Promise<Semaphore> {
  const spaces = await spacesFor(name);
  const parked = await spaces.tryAcquire(size, 100, TimeUnit.MILLISECONDS);
  console.log(`${name} ${parked ? 'parks' : 'gives up'}, free: ${await spaces.availablePermits()}`);
  return spaces;
}

async function visit(name: string, size: number): Promise<void> {
  const spaces = await spacesFor(name);
  await spaces.withPermits(size, async () => {
    console.log(`${name} parks, free: ${await spaces.availablePermits()}`);
  });
}

await using ensemble = await openEnsemble();
const spaces = await spacesFor('main');

const bus = await tryToPark('bus', 2);
await tryToPark('lorry', 2);
await tryToPark('car', 1);

const coach = visit('coach', 2); // It waits for room.
await sleep(100);
console.log('bus leaves');
await bus.release(2); // Unlike Java's, these permits have a holder: only it, or its crash, returns them.
await coach;

console.log(`coach has left, free: ${await spaces.availablePermits()}`);
