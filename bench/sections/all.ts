import type { SectionName } from '../options.js';
import { closing } from './closing.js';
import { compare, ensemble, young } from './compare.js';
import { growth } from './growth.js';
import { limiter } from './limiter.js';
import { line } from './line.js';
import { memory } from './memory.js';
import type { Section } from './section.js';
import { starvation } from './starvation.js';

export const SECTIONS: Record<SectionName, Section> = {
  compare,
  young,
  line,
  starvation,
  limiter,
  ensemble,
  closing,
  growth,
  memory,
};
