import { explore, ExplorationError } from 'zookeeper-concurrent/testing';
import { LESSONS } from './index.js';
import { failureOn, readSeeds, stale } from './seeds.js';

const RUNS = 200;

/** Prints a lesson: the failure's trace, and then how the fix fares. Gives whether both went as the lesson says. */
export async function teach(name: string, print: (text: string) => void): Promise<boolean> {
  const lesson = LESSONS[name]!;
  const { faults } = lesson;
  const seed = readSeeds()[name];
  print(`${lesson.story}\nThe code is in examples/lessons/${name}.\n`);

  const failure = seed === undefined ? undefined : await failureOn(lesson, seed);
  print(failure ? `${failure.message}\n\n${lesson.moral}\n` : `${stale(name, seed)}\n`);

  try {
    await explore(lesson.fixed, { faults, runs: RUNS });
  } catch (error) {
    if (!(error instanceof ExplorationError)) throw error;
    print(`The fix fails too. ${error.message}`);
    return false;
  }
  print(
    `The fix passes ${RUNS} runs${faults.length > 0 ? ` with the same faults: ${faults.join(', ')}` : ''}.`,
  );
  return failure !== undefined;
}
