import { apart } from '../apart.js';

export default apart({ include: ['test/interop/*.interop.ts'] });
