import { jobs } from './jobs.js';
import { schedule } from './schedule.js';

export const MORE_EXEC = { jobs, schedule };
