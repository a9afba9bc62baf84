// Climbers go up a mountain camp by camp. Each turns back at a camp of their own, and the rest go on together.
import { setTimeout as sleep } from 'node:timers/promises';
import { Phaser, type Client } from 'zookeeper-concurrent';
import { openEnsemble } from '../support/ensemble.js';

const LAST_CAMP = { ann: 1, ben: 3, chloe: 3, dev: 4 };

class Expedition extends Phaser {
  constructor(readonly zk: Client) {
    super(zk, '/expedition', 1);
  }

  protected override async onAdvance(camp: number, climbers: number): Promise<boolean> {
    const came = (await this.zk.exists(`/camps/${camp}`))?.numChildren ?? 0;
    console.log(`camp ${camp}: ${came} came, ${climbers} go on`);
    return climbers === 0;
  }
}

async function climb(name: string, lastCamp: number): Promise<void> {
  const zk = await ensemble.connect(name);
  const expedition = new Expedition(zk);
  for (let camp = 0; camp <= lastCamp; camp++) {
    if (name === 'dev') await sleep(60); // He carries the tent.
    await zk.create(`/camps/${camp}/${name}`, '', { parents: true });
    if (camp < lastCamp) await expedition.arriveAndAwaitAdvance();
    else await expedition.arriveAndDeregister();
  }
}

await using ensemble = await openEnsemble();
const expedition = new Expedition(await ensemble.connect('guide'));
// The guide is the first party, so that nobody leaves camp 0 before all have registered.
const climbers = [];
for (const [name, lastCamp] of Object.entries(LAST_CAMP)) {
  await expedition.register();
  climbers.push(climb(name, lastCamp));
}
await expedition.arriveAndDeregister();
await Promise.all(climbers);
console.log(`over: ${await expedition.isTerminated()}`);
