/** `npm run chaos -- <seconds> [seed]` */
import { formatViolations } from '../history/checker.js';
import { runChaos } from './chaos.js';
import { Ensemble } from './ensemble.js';
import { outcomesByPath } from './summary.js';

const [seconds = 60, seed = Date.now() % 1e6] = process.argv.slice(2).map(Number);
if (!(seconds > 0) || !Number.isInteger(seed)) {
  console.error('Usage: npm run chaos -- <seconds> [seed]');
  process.exit(2);
}

console.log(`Chaos for ${seconds} s, with seed ${seed}`);
await using ensemble = await Ensemble.start();
const { history, violations, historyFile } = await runChaos(ensemble, {
  durationMs: seconds * 1000,
  seed,
  onFault: (what) => console.log(`${process.uptime().toFixed(1).padStart(7)} s  ${what}`),
});

console.table(outcomesByPath(history));
const grants = history.filter(({ kind }) => kind === 'granted').length;
const losses = history.filter((entry) => entry.kind === 'ended' && entry.lost).length;
console.log(`${grants} holds, ${losses} of them lost; ${violations.length} violations`);
if (violations.length > 0) {
  console.error(`${formatViolations(violations.slice(0, 50))}\nThe history is in ${historyFile}`);
  process.exitCode = 1;
}
