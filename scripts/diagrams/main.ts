/** Redraws the sequence diagrams in the docs from traces. With `--check` it writes nothing, and fails if one is stale. */
import { writeFileSync } from 'node:fs';
import { parseArgs } from 'node:util';
import { draw, inMemory } from './draw.js';
import { pageOf } from './pages.js';
import { SCENES } from './scenes.js';

const { check } = parseArgs({ options: { check: { type: 'boolean' } } }).values;

let stale = 0;
for (const [name, scene] of Object.entries(SCENES)) {
  const page = pageOf(name);
  const diagram = await draw(scene, inMemory());
  if (diagram === page.diagram) continue;
  stale++;
  if (check)
    console.error(
      `${page.file}: the diagram is stale. Run \`npm run diagrams\`, and read the text beside it`,
    );
  else writeFileSync(page.file, page.with(diagram));
}
console.log(`${Object.keys(SCENES).length} diagrams, ${stale} ${check ? 'stale' : 'redrawn'}`);
process.exitCode = check && stale > 0 ? 1 : 0;
