import { apart } from '../apart.js';

export default apart({ include: ['test/package/*.package.ts'], testTimeout: 180_000, hookTimeout: 600_000 });
