/** An application that imports the library, with a dependency that requires it. */
import { createRequire } from 'node:module';
import * as imported from 'zookeeper-concurrent';
import * as importedTesting from 'zookeeper-concurrent/testing';

const require = createRequire(import.meta.url);
const required = require('zookeeper-concurrent');
const all = { ...imported, ...importedTesting };
const exported = Object.entries({ ...required, ...require('zookeeper-concurrent/testing') });
const shared = exported.filter(([name, value]) => all[name] === value).map(([name]) => name);

const zk = await new importedTesting.MemoryEnsemble().connect();
const [outer, inner] = [imported, required].map(({ ReentrantLock }) => new ReentrantLock(zk, '/lock'));
const holdCount = await outer.withLock(() => inner.withLock(() => inner.getHoldCount(), { timeout: 0 }));
await zk.close();
console.log(JSON.stringify({ shared, holdCount }));
