/** Rewrites seeds.json: `npm run lessons:seeds`. Of the first seeds that fit a lesson, it takes the one with the shortest trace. */
import { LESSONS } from './index.js';
import type { Lesson } from './lesson.js';
import { failureOn, readSeeds, writeSeeds } from './seeds.js';

const CANDIDATES = 4;
const LAST_SEED = 2000;

async function findSeed(lesson: Lesson): Promise<number | undefined> {
  const found: { seed: number; lines: number }[] = [];
  for (let seed = 1; seed <= LAST_SEED && found.length < CANDIDATES; seed++) {
    const failure = await failureOn(lesson, seed);
    if (failure) found.push({ seed, lines: failure.message.split('\n').length });
  }
  return found.sort((a, b) => a.lines - b.lines)[0]?.seed;
}

const seeds = readSeeds();
for (const [name, lesson] of Object.entries(LESSONS)) {
  const seed = await findSeed(lesson);
  if (seed === undefined) {
    console.error(
      `${name}: no seed up to ${LAST_SEED} gives a failure that shows ${lesson.evidence.join(' and ')}`,
    );
    process.exitCode = 1;
  } else console.log(`${name}: seed ${(seeds[name] = seed)}`);
}
writeSeeds(seeds);
