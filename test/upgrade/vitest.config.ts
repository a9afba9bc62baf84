import { apart } from '../apart.js';

export default apart({
  include: ['test/upgrade/*.upgrade.ts'],
  globalSetup: 'test/upgrade/build-release.ts',
});
