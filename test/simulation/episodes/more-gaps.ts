import { bargingPermits, bargingReaders } from './barging.js';

export const MORE_GAPS = { bargingReaders, bargingPermits };
