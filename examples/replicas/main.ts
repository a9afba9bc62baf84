// Three replicas boot together. One runs the migration, all share a cap of two calls, and SIGTERM cuts off none.
import { setTimeout as sleep } from 'node:timers/promises';
import { filter, firstValueFrom, skip, Subject } from 'rxjs';
import { Semaphore } from 'zookeeper-concurrent';
import { say } from '../support/child.js';
import { RealEnsemble } from '../support/ensemble.js';
import { serve } from '../support/serve.js';

await using ensemble = await RealEnsemble.open();

// The partner knows nothing of ZooKeeper. It only keeps count.
const calls = { running: 0, peak: 0, served: 0, cutOff: 0 };
const served$ = new Subject<string | undefined>();
using partner = await serve(async (request, response) => {
  calls.peak = Math.max(calls.peak, ++calls.running);
  await sleep(100);
  calls.running--;
  if (request.socket.destroyed) calls.cutOff++;
  else calls.served++;
  response.end();
  served$.next(request.url);
});

const script = new URL('replica.ts', import.meta.url);
const env = { PARTNER_URL: partner.url };
const replicas = ['replica-1', 'replica-2', 'replica-3'].map((name) => ensemble.spawn(name, script, { env }));

const thirdCallOf = (name: string) =>
  firstValueFrom(
    served$.pipe(
      filter((url) => url === `/${name}`),
      skip(2),
    ),
  );
await Promise.all(replicas.map(({ name }) => thirdCallOf(name)));
say('main', 'every replica has made three calls: sending SIGTERM');
const exits = await Promise.all(replicas.map((replica) => replica.kill('SIGTERM')));

const cap = new Semaphore(await ensemble.connect('main'), '/partner-calls', 2);
say('main', `exit codes ${exits.join(', ')}; ${await cap.availablePermits()} of 2 permits are free`);
say(
  'partner',
  `served ${calls.served} calls from 6 callers, at most ${calls.peak} at once, ${calls.cutOff} cut off`,
);
