// Three players score in rounds. The last to finish a round prints the scores, and only then does the next begin.
import { setTimeout as sleep } from 'node:timers/promises';
import { CyclicBarrier, type Client } from 'zookeeper-concurrent';
import { openEnsemble } from '../support/ensemble.js';

const PLAYERS = ['ann', 'ben', 'chloe'];

async function printScores(zk: Client): Promise<void> {
  const board = PLAYERS.map(
    async (name) => `${name} ${(await zk.getData(`/scores/${name}`))?.data.toString() ?? 0}`,
  );
  console.log((await Promise.all(board)).join(', '));
}

async function player(name: string): Promise<void> {
  const zk = await ensemble.connect(name);
  const endOfRound = new CyclicBarrier(zk, '/end-of-round', PLAYERS.length, () => printScores(zk));
  for (let round = 1; round <= 3; round++) {
    if (name === 'chloe') await sleep(100); // She thinks before she plays.
    await zk.setData(`/scores/${name}`, String(round * (PLAYERS.indexOf(name) + 1)), { create: true });
    await endOfRound.await();
  }
}

await using ensemble = await openEnsemble();
await Promise.all(PLAYERS.map(player));
console.log('game over');
