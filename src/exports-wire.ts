export { watchTree } from './observables/watch-tree.js';
