// Three services wait for their configuration, and the gateway opens only when all three are up.
import { setTimeout as sleep } from 'node:timers/promises';
import { CountDownLatch, TimeUnit, type Client } from 'zookeeper-concurrent';
import { openEnsemble } from '../support/ensemble.js';

const configured = (zk: Client) => new CountDownLatch(zk, '/configured', 1);
const up = (zk: Client) => new CountDownLatch(zk, '/up', 3);

async function service(name: string): Promise<void> {
  const zk = await ensemble.connect(name);
  await configured(zk).await();
  if (!(await zk.exists('/configuration'))) console.log(`${name} starts with no configuration`);
  await sleep(100); // It takes a while to start.
  await up(zk).countDown({ id: name }); // With an id, a service that restarts is not counted twice.
}

await using ensemble = await openEnsemble();
const zk = await ensemble.connect('gateway');
const services = Promise.all(['database', 'cache', 'search'].map(service));

console.log(`up within 100 ms: ${await up(zk).await(100, TimeUnit.MILLISECONDS)}`);
console.log(`services to go: ${await up(zk).getCount()}`);

console.log('publishing the configuration');
await zk.create('/configuration', 'port=8080');
await configured(zk).countDown();
await up(zk).await();
console.log(`services to go: ${await up(zk).getCount()}`);
console.log('the gateway opens');
await services;
