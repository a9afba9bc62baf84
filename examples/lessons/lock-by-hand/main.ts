// Six clients take turns at each of the locks in locks.ts, and count how often they are woken.
import { openEnsemble } from '../../support/ensemble.js';
import { contend } from './contend.js';
import { herd, line } from './locks.js';

await using ensemble = await openEnsemble();
const clients = await Promise.all(
  ['ann', 'ben', 'chloe', 'dev', 'eve', 'finn'].map((name) => ensemble.connect(name)),
);
await clients[0]!.create('/lock');

console.log('With the herd: every waiter watches the holder');
console.log(`wake-ups in all: ${await contend(clients, herd, console.log)}\n`);

console.log('In a line: every waiter watches the one ahead');
console.log(`wake-ups in all: ${await contend(clients, line, console.log)}\n`);

console.log(`For n clients the herd costs n(n-1)/2 wake-ups, and the line n-1. The line also serves them in order.
It still lacks what Mutex and ReentrantLock add:
- If the reply to its create is lost, nobody knows whose ticket that is, and all behind it wait for as long as its session lives.
- If its session expires, a holder is not told, and a waiter does not notice that its own ticket has gone. Both go ahead.
- It has no fencing token, so nothing can refuse the late write of a holder that was paused.
- It has no timeout, no way to give up, and no re-entry.`);
