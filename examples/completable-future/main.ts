// A customer waits for three quotes. One supplier answers, one fails, and one is too slow and is cancelled.
import { setTimeout as sleep } from 'node:timers/promises';
import { CompletableFuture, ExecutionError, TimeoutError, TimeUnit, type Client } from 'zookeeper-concurrent';
import { openEnsemble } from '../support/ensemble.js';

const quote = (zk: Client, supplier: string) => new CompletableFuture<number>(zk, `/quotes/${supplier}`);
const quoteOf = async (supplier: string) => quote(await ensemble.connect(supplier), supplier);

await using ensemble = await openEnsemble();
const zk = await ensemble.connect('customer');
const suppliers = Promise.all([
  sleep(100).then(async () => (await quoteOf('acme')).complete(120)),
  sleep(100).then(async () => (await quoteOf('bolt')).completeExceptionally(new Error('out of stock'))),
]);

console.log(`acme asks ${await quote(zk, 'acme').get()}`);
try {
  await quote(zk, 'bolt').get();
} catch (error) {
  if (!(error instanceof ExecutionError)) throw error;
  console.log(`bolt says: ${(error.cause as Error).message}`);
}
try {
  await quote(zk, 'crank').get(100, TimeUnit.MILLISECONDS);
} catch (error) {
  if (!(error instanceof TimeoutError)) throw error;
  console.log(`crank is cancelled: ${await quote(zk, 'crank').cancel()}`);
}
console.log(`crank's late quote counts: ${await (await quoteOf('crank')).complete(90)}`);
await suppliers;
