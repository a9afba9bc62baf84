import { drain } from './drain.js';
import { revocations } from './revocations.js';
import { severalLocks } from './several-locks.js';

export const MORE_HOLDS = { revocations, severalLocks, drain };
