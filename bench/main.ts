/** `npm run bench`: this library beside Apache Curator on one real ZooKeeper. `--help` lists the flags. */
import { readOptions, USAGE } from './options.js';
import { progress } from './report.js';
import { Rig } from './rig/rig.js';
import { compare, young } from './sections/compare.js';
import { growth } from './sections/growth.js';
import { limiter } from './sections/limiter.js';
import { memory } from './sections/memory.js';
import { setup } from './sections/setup.js';
import { starvation } from './sections/starvation.js';

const sections = { compare, young, starvation, growth, limiter, memory };

try {
  const options = readOptions(process.argv.slice(2));
  if (options.help) {
    console.log(USAGE);
  } else {
    await using rig = new Rig(options);
    await rig.start();
    await setup(rig);
    for (const section of options.sections) await sections[section](rig);
    progress('done');
  }
} catch (error) {
  console.error(error instanceof Error ? error.message : error);
  process.exitCode = 1;
}
