/// <reference lib="es2022" preserve="true" />
/// <reference lib="esnext.disposable" preserve="true" />
/// <reference types="node" preserve="true" />

/**
 * Ensembles for tests: one in memory, and a real one.
 *
 * @packageDocumentation
 */
export { MemoryEnsemble } from './memory-ensemble.js';
export { startZooKeeper, type ZooKeeperServer } from './start-zookeeper.js';
