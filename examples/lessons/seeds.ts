/** The seed on which each lesson's program breaks. One holds only until the library's requests or the simulation change. */
import { readFileSync, writeFileSync } from 'node:fs';
import { explore, ExplorationError } from 'zookeeper-concurrent/testing';
import type { Lesson } from './lesson.js';

const FILE = new URL('seeds.json', import.meta.url);

export const readSeeds = (): Record<string, number> => JSON.parse(readFileSync(FILE, 'utf8'));
export const writeSeeds = (seeds: Record<string, number>) =>
  writeFileSync(FILE, `${JSON.stringify(seeds, null, 2)}\n`);

/** How the broken program fails on this seed, if it does so for the reason that the lesson gives. */
export async function failureOn(
  { broken, faults, evidence }: Lesson,
  seed: number,
): Promise<ExplorationError | undefined> {
  try {
    await explore(broken, { faults, seed });
  } catch (error) {
    if (!(error instanceof ExplorationError)) throw error;
    // A second fault would only blur the story.
    const struck = error.message.split('FAULT:').length - 1;
    if (struck === Math.min(faults.length, 1) && evidence.every((sign) => sign.test(error.message)))
      return error;
  }
  return undefined;
}

/** The message for a seed that has stopped working. */
export const stale = (name: string, seed: number | undefined) =>
  `Seed ${seed} does not break ${name} as the lesson says. To find one that does: npm run lessons:seeds`;
