/** A tour of the five primitives, ending in a crash. `--embedded` skips the search for a real server. */
import { parseArgs } from 'node:util';
import { ConnectionError } from 'zookeeper-concurrent';
import { EmbeddedEnsemble, isUnavailable, RealEnsemble } from '../support/ensemble.js';
import { allowClosedPipe } from '../support/pipe.js';
import { legend, paint } from './drawing.js';
import { show } from './screen.js';
import { barrier, crash, gatherCast, latch, readWriteLock, semaphore } from './story.js';

async function chooseEnsemble(): Promise<RealEnsemble | EmbeddedEnsemble> {
  const { values } = parseArgs({ options: { embedded: { type: 'boolean' } } });
  if (values.embedded) return new EmbeddedEnsemble();
  try {
    return await RealEnsemble.open();
  } catch (error) {
    if (!isUnavailable(error)) throw error;
    console.log('Found no ZooKeeper to start. For a real one, install it or set ZOOKEEPER_CONNECT.');
    return new EmbeddedEnsemble();
  }
}

allowClosedPipe();
try {
  await using ensemble = await chooseEnsemble();
  console.log(`${paint('bold', 'zookeeper-concurrent')} on ${ensemble.description}\n${legend()}`);
  const cast = await gatherCast(ensemble);
  for (const scene of [latch, barrier, semaphore, readWriteLock, crash]) await show(scene(cast));
  console.log(`\nNext: ${paint('bold', 'npm run example')} lists the examples, in TypeScript and in Java.`);
} catch (error) {
  if (!(error instanceof ConnectionError)) throw error;
  console.error(`The tour stopped: ${error.message}`);
  process.exitCode = 1;
}
