/** `npm run bench`: this library beside Apache Curator on real ZooKeepers. `--help` lists the flags. */
import { readOptions, USAGE, type Options } from './options.js';
import { figure, list, printSection, progress } from './report.js';
import { MOST_BUSY_SHARE, Results } from './results.js';
import { Rig } from './rig/rig.js';
import { SECTIONS } from './sections/all.js';
import { describeSetup, measureBusyShare } from './setup.js';

const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));

async function run(options: Options): Promise<void> {
  const busyShare = await measureBusyShare();
  if (busyShare > MOST_BUSY_SHARE) {
    progress(
      `other programs use ${figure(100 * busyShare)}% of the processors: these figures are not fit to publish`,
    );
  }
  await using rig = new Rig(options);
  await rig.start();
  const setup = await describeSetup(rig);
  printSection('setup', list(Object.values(setup)));

  const results = new Results();
  const failed: string[] = [];
  for (const section of options.sections.map((name) => SECTIONS[name])) {
    for (const part of section.parts(options)) {
      try {
        results.add(part.name, { setup, busyShare, data: await part.measure(rig) }, options.resultsFolder);
      } catch (error) {
        progress(`${part.name} failed: ${messageOf(error)}`);
        failed.push(part.name);
        await rig.stopDrivers();
      }
    }
    for (const [name, table] of Object.entries(section.tables(results))) if (table) printSection(name, table);
  }
  progress(
    options.resultsFolder === undefined ? 'done; not saved' : `done; saved in ${options.resultsFolder}`,
  );
  if (failed.length > 0) {
    throw new Error(`These failed:\n${failed.map((name) => `  npm run bench -- ${name}`).join('\n')}`);
  }
}

try {
  const options = readOptions(process.argv.slice(2));
  if (options.help) console.log(USAGE);
  else await run(options);
} catch (error) {
  console.error(messageOf(error));
  process.exitCode = 1;
}
