// Climbers go up a mountain camp by camp. Each turns back at a camp of their own, and the rest go on together.
import { Phaser, type Client } from 'zookeeper-concurrent';
import { openEnsemble } from '../support/ensemble.js';

const LAST_CAMP = { ann: 1, ben: 3, chloe: 3, dev: 4 };

class Expedition extends Phaser {
  constructor(zk: Client) {
    super(zk, '/expedition', 1);
  }

  protected override onAdvance(phase: number, climbers: number): boolean {
    console.log(`${phase === 0 ? 'base' : `camp ${phase}`}: ${climbers} go on`);
    return climbers === 0;
  }
}

async function climb(name: string, lastCamp: number): Promise<void> {
  const expedition = new Expedition(await ensemble.connect(name));
  for (let camp = 0; camp < lastCamp; camp++) await expedition.arriveAndAwaitAdvance();
  await expedition.arriveAndDeregister();
}

await using ensemble = await openEnsemble();
const expedition = new Expedition(await ensemble.connect('guide'));
// The guide is the first party, so that nobody leaves the base before all have registered.
const climbers = [];
for (const [name, lastCamp] of Object.entries(LAST_CAMP)) {
  await expedition.register();
  climbers.push(climb(name, lastCamp));
}
await expedition.arriveAndDeregister();
await Promise.all(climbers);
console.log(`over: ${await expedition.isTerminated()}`);
