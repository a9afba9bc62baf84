// Gather, then start: three members join through three servers, and a fourth process starts when all have come.
import { say } from '../support/child.js';
import { RealEnsemble } from '../support/ensemble.js';

await using ensemble = await RealEnsemble.open();

const [hosts = '', ...chroot] = ensemble.connectString.split('/');
const servers = hosts.split(',').map((server) => server.trim());
if (servers.length < 3)
  say('main', 'members will share servers: list three in ZOOKEEPER_CONNECT to give each its own');

const starter = ensemble.spawn('starter', new URL('starter.ts', import.meta.url));
await starter.printed('0 of 3');

for (const [i, name] of ['ann', 'ben', 'chloe'].entries()) {
  const env = { ZOOKEEPER_CONNECT: [servers[i % servers.length], ...chroot].join('/') };
  ensemble.spawn(name, new URL('member.ts', import.meta.url), { env });
}

say('main', `starter exited with ${await starter.exited}`);
