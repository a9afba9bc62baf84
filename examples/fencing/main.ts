// Fencing: a holder freezes until it has lost the lock. When it wakes, the store refuses its late write.
import { text } from 'node:stream/consumers';
import { say } from '../support/child.js';
import { RealEnsemble } from '../support/ensemble.js';
import { serve } from '../support/serve.js';

await using ensemble = await RealEnsemble.open();

// The store's whole part. In SQL: UPDATE reports SET body = $1, token = $2 WHERE token <= $2.
let stored = { token: 0n, body: '' };
using store = await serve(async (request, response) => {
  const write = { token: BigInt(String(request.headers['fencing-token'])), body: await text(request) };
  if (write.token >= stored.token) stored = write;
  else {
    say('store', `refuses token ${write.token}, having seen ${stored.token}`);
    response.statusCode = 409;
  }
  response.end();
});

const script = new URL('writer.ts', import.meta.url);
const ann = ensemble.spawn('ann', script, { env: { STORE_URL: store.url, FREEZE: 'yes' } });
await ann.printed('freezes');

// Ben gets the lock when Ann's session expires.
await ensemble.spawn('ben', script, { env: { STORE_URL: store.url } }).exited;

await ann.kill('SIGCONT');
say('store', `keeps ${stored.body}`);
