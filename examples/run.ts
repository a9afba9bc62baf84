/** Lists the examples, or runs one: `npm run example -- [name] [--real] [--java] [--without] [--trace] [--tree]`. */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { ConnectionError } from 'zookeeper-concurrent';
import { isUnavailable } from './support/ensemble.js';
import { allowClosedPipe } from './support/pipe.js';
import { showTrace } from './support/trace/show.js';
import { withoutPrimitive } from './without.js';

const SIDE_BY_SIDE: Record<string, string> = {
  'reentrant-lock': 'Three tellers pay into one account',
  'read-write-lock': 'Auditors never see a transfer half done',
  condition: 'A cook hands dishes to a waiter through a hatch',
  semaphore: 'Cars and buses share a car park',
  'count-down-latch': 'A gateway opens when three services are up',
  'cyclic-barrier': 'Three players keep in step, round by round',
  phaser: 'Climbers turn back one by one, and the rest go on together',
  'completable-future': 'A customer waits for three quotes',
  'concurrent-map': 'One of three replicas migrates, and all count their visitors',
  'executor-service': 'Two clerks count the words of three letters',
  'scheduled-executor-service': 'Two watchmen share a beat',
  'atomic-long': 'Three tills number their receipts from one counter',
};

const BY_HAND = 'lock-by-hand';

const LESSONS: Record<string, string> = {
  'watch-fires-once': 'A kitchen counts its notifications, and misses an order',
  'holder-crashes': 'A clerk dies half way through a transfer',
  'reply-is-lost': 'A voter tries again, and is counted twice',
  'holder-is-paused': "A guest stalls, wakes, and writes over another's name",
};

const PROGRAMS: Record<string, string> = {
  gather: 'A process starts when three members have come',
  'task-centre': 'Workers share jobs and a schedule, and one is killed',
  replicas: 'One migration, a fleet-wide cap on calls, a clean SIGTERM',
  fencing: 'A paused holder wakes, and the store refuses its write',
};

const rows = (examples: Record<string, string>): string =>
  Object.entries(examples)
    .map(([name, summary]) => `  ${name.padEnd(28)}${summary}`)
    .join('\n');

const USAGE = `Usage: npm run example -- <name> [--real] [--java] [--without] [--trace] [--tree]

Side by side with Java, on the embedded ensemble:
${rows(SIDE_BY_SIDE)}

A lock from create and a watch, on the embedded ensemble:
${rows({ [BY_HAND]: 'First with the herd, then without' })}

Where the analogy breaks, in a simulation:
${rows(LESSONS)}

Whole programs, with real processes on a real ZooKeeper:
${rows(PROGRAMS)}

  --real              Start a real ZooKeeper in place of the embedded ensemble
  --java              Run the Java version too (JDK 17 or later), and show both outputs
  --without           Take the primitive out of a pair, and see it go wrong
  --trace             Show the znodes made, the versions compared and the watches fired
  --tree              The same, with the znodes after each step and who watches which
  --full              With either of those, show the middle of long stretches too

If ZOOKEEPER_CONNECT is set, every example outside the simulation runs on the ensemble that it names.`;

/** A failure that needs no stack trace. */
class Stop extends Error {}

function readArguments() {
  const flag = { type: 'boolean' } as const;
  try {
    return parseArgs({
      options: { real: flag, java: flag, without: flag, trace: flag, tree: flag, full: flag, help: flag },
      allowPositionals: true,
    });
  } catch (error) {
    throw new Stop(`${(error as Error).message}\n\n${USAGE}`);
  }
}

async function outputOf(command: string, ...args: string[]): Promise<string> {
  const child = spawn(command, args, { stdio: ['ignore', 'pipe', 'inherit'] });
  const [output, [code]] = await Promise.all([text(child.stdout), once(child, 'close')]);
  if (code !== 0) throw new Stop(`${output}Failed: ${command} ${args.join(' ')}`);
  return output;
}

function explainMissingJava(error: NodeJS.ErrnoException): never {
  throw error.code === 'ENOENT'
    ? new Stop('--java needs a JDK, 17 or later, but there is no java on the PATH')
    : error;
}

function printColumns(java: string, typeScript: string): void {
  const left = ['Java', '----', ...java.trimEnd().split(/\r?\n/)];
  const right = ['TypeScript', '----------', ...typeScript.trimEnd().split('\n')];
  const width = Math.max(...left.map((line) => line.length));
  for (let i = 0; i < Math.max(left.length, right.length); i++) {
    console.log(`${(left[i] ?? '').padEnd(width)}  |  ${right[i] ?? ''}`);
  }
}

const runJava = (source: URL) => outputOf('java', fileURLToPath(source)).catch(explainMissingJava);

async function runLesson(
  name: string,
  { java, ...others }: Record<string, boolean | undefined>,
): Promise<void> {
  const [flag] = Object.keys(others);
  if (flag)
    throw new Stop(
      `--${flag} does not go with ${name}, which runs in a simulation and prints its own trace.`,
    );
  console.log(`${name}, in a simulation\n`);
  if (java) console.log(`In Java, ${await runJava(new URL(`lessons/${name}/Main.java`, import.meta.url))}`);
  const { teach } = await import('./lessons/teach.js');
  if (!(await teach(name, console.log))) process.exitCode = 1;
}

async function compare(script: URL, flags: string[]): Promise<void> {
  const java = await runJava(new URL('Main.java', script));
  printColumns(java, await outputOf(process.execPath, '--import', 'tsx', fileURLToPath(script), ...flags));
}

async function main(): Promise<void> {
  const { values, positionals } = readArguments();
  if (positionals.length === 0 || values.help) return console.log(USAGE);
  const name = positionals.join(' ');
  if (Object.hasOwn(LESSONS, name)) return runLesson(name, values);
  const isPair = Object.hasOwn(SIDE_BY_SIDE, name);
  const isProgram = Object.hasOwn(PROGRAMS, name);
  if (!isPair && !isProgram && name !== BY_HAND) throw new Stop(`There is no example "${name}".\n\n${USAGE}`);
  if (!isPair && values.java) throw new Stop(`${name} has no Java version.`);
  const view = values.trace ? '--trace' : values.tree ? '--tree' : undefined;
  if (values.full && !view) throw new Stop('--full goes with --trace or --tree.');
  if (view && values.java) throw new Stop(`${view} does not go with --java: threads make no znodes.`);
  if (view && isProgram)
    throw new Stop(
      `${view} follows one process, and ${name} starts several. NODE_DEBUG=zookeeper-concurrent traces them all.`,
    );
  if (!isPair && values.without) throw new Stop(`--without is for the pairs, and ${name} is not one.`);

  const ownEnsemble = isProgram || values.real ? 'a real ZooKeeper' : 'the embedded ensemble';
  console.log(`${name}, on ${process.env.ZOOKEEPER_CONNECT || ownEnsemble}\n`);

  const broken = values.without ? withoutPrimitive(name) : undefined;
  if (broken) console.log(`${broken.warning}\n`);
  const script =
    broken?.script ?? new URL(`${name === BY_HAND ? 'lessons/' : ''}${name}/main.ts`, import.meta.url);
  if (values.java) await compare(script, values.real ? ['--real'] : []);
  else if (view) await showTrace(values, () => import(script.href));
  else await import(script.href);
}

allowClosedPipe();
try {
  await main();
} catch (error) {
  if (!(error instanceof Stop || error instanceof ConnectionError || isUnavailable(error))) throw error;
  console.error(error.message);
  process.exitCode = 1;
}
