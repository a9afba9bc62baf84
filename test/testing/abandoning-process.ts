/** Run as a process: starts a server, prints where it is, and waits to be killed. */
import { startZooKeeper } from '../../src/testing/start-zookeeper.js';

console.log((await startZooKeeper()).connectString);
process.stdin.resume();
