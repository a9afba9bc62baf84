export type { Sasl } from './core/znode.js';
export { watchTree } from './observables/watch-tree.js';
