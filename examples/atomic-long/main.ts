// Three tills number their receipts from one counter, with no lock. No number is skipped or used twice.
import { AtomicLong } from 'zookeeper-concurrent';
import { openEnsemble } from '../support/ensemble.js';

const counterFor = async (name: string) => new AtomicLong(await ensemble.connect(name), '/receipt-number');

async function till(name: string): Promise<bigint[]> {
  const counter = await counterFor(name);
  const receipts: bigint[] = [];
  for (let i = 0; i < 20; i++) receipts.push(await counter.incrementAndGet());
  return receipts;
}

await using ensemble = await openEnsemble();
const counter = await counterFor('main');

const tills = await Promise.all(['north', 'east', 'south'].map(till));
const numbers = new Set(tills.flat());

console.log(`different numbers: ${numbers.size}`);
console.log(`last number: ${await counter.get()}`);
console.log(`reset if at 59: ${await counter.compareAndSet(59n, 0n)}`);
console.log(`reset if at 60: ${await counter.compareAndSet(60n, 0n)}`);
console.log(`next number: ${await counter.incrementAndGet()}`);
