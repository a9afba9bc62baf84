/// <reference lib="es2022" preserve="true" />
/// <reference lib="esnext.disposable" preserve="true" />
/// <reference types="node" preserve="true" />

/**
 * Ensembles for tests: one in memory, a real one, and a simulated one that explores orders and faults.
 *
 * @packageDocumentation
 */
export type { Fault } from './explore/fault.js';
export { ExplorationError, explore, type ExploreOptions } from './explore/explore.js';
export type { World } from './explore/world.js';
export { MemoryEnsemble } from './memory-ensemble.js';
export { startZooKeeper, type ZooKeeperServer } from './start-zookeeper.js';
