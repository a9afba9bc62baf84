import holderCrashes from './holder-crashes/lesson.js';
import holderIsPaused from './holder-is-paused/lesson.js';
import type { Lesson } from './lesson.js';
import replyIsLost from './reply-is-lost/lesson.js';
import watchFiresOnce from './watch-fires-once/lesson.js';

export const LESSONS: Record<string, Lesson> = {
  'watch-fires-once': watchFiresOnce,
  'holder-crashes': holderCrashes,
  'reply-is-lost': replyIsLost,
  'holder-is-paused': holderIsPaused,
};
