// Two watchmen share a beat. Each round is made by one of them, and the third is the last.
import { setTimeout as sleep } from 'node:timers/promises';
import { CountDownLatch, ScheduledExecutorService, TimeUnit } from 'zookeeper-concurrent';
import { openEnsemble } from '../support/ensemble.js';

await using ensemble = await openEnsemble();
for (const zk of [await ensemble.connect('ann'), await ensemble.connect('ben')]) {
  const rounds = new CountDownLatch(zk, '/rounds', 3);
  const round = async () => {
    const left = await rounds.getCount();
    if (left === 0) return;
    console.log(`round ${4 - left}: all is well`);
    await sleep(100); // The walk.
    await rounds.countDown();
  };
  await new ScheduledExecutorService(zk, '/watchmen').scheduleAtFixedRate(
    'beat',
    round,
    0,
    150,
    TimeUnit.MILLISECONDS,
  );
}

const zk = await ensemble.connect('main');
await new CountDownLatch(zk, '/rounds', 3).await();
console.log(`the beat is ended: ${await new ScheduledExecutorService(zk, '/watchmen').unschedule('beat')}`);
