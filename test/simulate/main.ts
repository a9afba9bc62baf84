/** `npm run simulate`: many seeds of the simulation, on every core. It exits with 1 if any fails, and 2 for bad arguments. */
import { rmSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { build } from 'esbuild';
import { MILESTONES } from '../simulation/milestones.js';
import { ALL_ACTIVITIES, type Activity } from '../simulation/scenario.js';
import { runSeeds } from './pool.js';

const USAGE = `npm run simulate -- [count] [--from seed] [--workers count] [--workloads lock,barrier]
npm run simulate -- --seed seed [--workloads lock,barrier]`;
const LAST_SEED = 2 ** 31 - 1;
/** By then a run has had its chance at every milestone. */
const FULL_RUN = 20_000;
const MOST_LISTED = 50;

const path = (relative: string) => fileURLToPath(new URL(relative, import.meta.url));

function wholeNumber(name: string, text: string, most = LAST_SEED): number {
  if (/^\d+$/.test(text) && Number(text) >= 1 && Number(text) <= most) return Number(text);
  throw new RangeError(`${name} must be a whole number from 1 to ${most}, but got '${text}'`);
}

function readArguments() {
  const text = { type: 'string' } as const;
  const { values, positionals } = parseArgs({
    allowPositionals: true,
    options: { from: text, seed: text, workers: text, workloads: text },
  });
  const { seed, from, workers = String(availableParallelism()) } = values;
  const explains = seed !== undefined;
  if (positionals.length > 1) throw new TypeError('give one count');
  if (explains && (from !== undefined || positionals.length > 0))
    throw new TypeError('--seed replays one seed, so it takes no count and no --from');
  const workloads = values.workloads?.split(',') as Activity[] | undefined;
  const unknown = workloads?.find((each) => !ALL_ACTIVITIES.includes(each));
  if (unknown !== undefined)
    throw new RangeError(`there is no workload '${unknown}' among ${ALL_ACTIVITIES.join(', ')}`);
  const first = wholeNumber('the seed', seed ?? from ?? '1');
  const count = explains ? 1 : wholeNumber('the count', positionals[0] ?? '20000', LAST_SEED - first + 1);
  return { first, count, workloads, explains, size: wholeNumber('--workers', workers, 1024) };
}

function inMinutes(ms: number): string {
  const seconds = Math.round(ms / 1000);
  return `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, '0')}`;
}

async function simulate({ first, count, workloads, explains, size }: ReturnType<typeof readArguments>) {
  // A bundle calls across modules directly, and is not disturbed by edits during a long run.
  const file = path(`../../temp/simulate/worker-${process.pid}.mjs`);
  const bundling = {
    bundle: true,
    platform: 'node',
    format: 'esm',
    target: 'node20',
    packages: 'external',
  } as const;
  const alias = {
    'zookeeper-concurrent/testing': path('../../src/testing/index.ts'),
    'zookeeper-concurrent': path('../../src/index.ts'),
  };
  await build({ ...bundling, alias, entryPoints: [path('worker.ts')], outfile: file });

  const startMs = performance.now();
  const failed: number[] = [];
  const missed = new Set<string>(count >= FULL_RUN && !workloads ? MILESTONES : []);
  const narrowed = workloads ? ` --workloads ${workloads.join()}` : '';
  let done = 0;
  const progress = () => {
    const tookMs = performance.now() - startMs;
    const left =
      done > 0 && done < count ? `, about ${inMinutes((tookMs / done) * (count - done))} left` : '';
    const rate = Math.round((1000 * done) / tookMs);
    return `${done} of ${count} seeds, ${failed.length} failed, in ${inMinutes(tookMs)} (${rate} a second)${left}`;
  };
  const { isTTY } = process.stdout;
  const show = (text: string, end = '\n') => process.stdout.write(`${isTTY ? '\r\x1b[K' : ''}${text}${end}`);
  const ticker = setInterval(() => show(progress(), isTTY ? '' : '\n'), isTTY ? 500 : 15_000);

  const pool = { file, size, patienceMs: explains ? 600_000 : 60_000 };
  await runSeeds(
    pool,
    { first, last: first + count - 1, workloads, explains },
    ({ seed, failure, milestones }) => {
      done++;
      for (const each of milestones) missed.delete(each);
      if (failure === undefined || failed.push(seed) > MOST_LISTED) return;
      const replay = `Replay it with: npm run simulate -- --seed ${seed}${narrowed}`;
      show(explains ? failure : `Seed ${seed} fails: ${failure}\n${replay}\n`);
    },
  );
  clearInterval(ticker);
  rmSync(file);

  show(progress());
  if (failed.length > 0) show(`Failed: ${failed.sort((a, b) => a - b).join(' ')}`);
  if (missed.size > 0) show(`No seed reached: ${[...missed].join(', ')}`);
  return failed.length + missed.size > 0 ? 1 : 0;
}

let settings: ReturnType<typeof readArguments>;
try {
  settings = readArguments();
} catch (error) {
  console.error(`${(error as Error).message}\n\n${USAGE}`);
  process.exit(2);
}
process.exitCode = await simulate(settings);
