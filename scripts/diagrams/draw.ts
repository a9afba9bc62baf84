/** Plays a scene, and turns its trace into a Mermaid sequence diagram. */
import { Journal } from '../../examples/support/trace/journal.js';
import { narrate, type Line } from '../../examples/support/trace/narration.js';
import type { Connector } from '../../src/core/connection.js';
import type { Platform } from '../../src/core/platform.js';
import { MemoryServer } from '../../src/testing/memory/server.js';
import type { Scene } from './scenes.js';
import { Stage, StoppedClock } from './stage.js';

const WIDTH = 58;

export function inMemory(): () => Connector {
  const server = new MemoryServer(new StoppedClock());
  return () => server.endpoint().connector;
}

export async function draw(scene: Scene, connectorOn: (platform: Platform) => Connector): Promise<string> {
  await using stage = new Stage(connectorOn);
  const clients = [await stage.connect('A'), await stage.connect('B'), await stage.connect('C')] as const;
  using journal = new Journal((platform) => platform === stage.clock);
  await stage.play(...scene(...clients));
  const lines = narrate(journal.entries);
  const [first, ...others] = [...new Set(lines.map(({ client }) => client))].sort();
  const participants = [first, 'ZooKeeper', ...others].map((name) => `participant ${name}`);
  return ['sequenceDiagram', ...participants, ...lines.flatMap(rowsOf)].join('\n  ');
}

function rowsOf({ is, client, texts, answer }: Line): string[] {
  const text = texts.map(wrapped).join(',<br>');
  if (is === 'call') return [`Note over ${client}: ${asCode(texts[0]!)}`];
  if (is === 'note') return text.startsWith('lets go') ? [] : [`Note over ${client}: ${text}`];
  if (is === 'event') return [`ZooKeeper-)${client}: ${wrapped(`watch fires: ${texts[0]}`)}`];
  const request = `${client}->>ZooKeeper: ${texts.length > 1 ? 'in one transaction:<br>' : ''}${text}`;
  return answer === undefined ? [request] : [request, `ZooKeeper-->>${client}: ${wrapped(answer)}`];
}

/** The page says which primitive it is, but not which side of it. */
function asCode(call: string): string {
  const [, method, kind] = /^(.*) on (\w+)/.exec(call)!;
  return `${{ ReadLock: 'readLock().', WriteLock: 'writeLock().' }[kind!] ?? ''}${method}`;
}

/** It breaks no line inside brackets. To Mermaid, `;` ends a statement and `#` starts an entity. */
function wrapped(text: string): string {
  const rows: string[] = [];
  for (const word of text.match(
    /if it is still at version \d+|at version \d+|\(.*?\)|(?:\{.*?\}|\S)+(?: \((?:\w+'s|its own)\),?)?/g,
  )!) {
    if (rows.length > 0 && rows.at(-1)!.length + word.length < WIDTH) rows.push(`${rows.pop()} ${word}`);
    else rows.push(word);
  }
  return rows.join('<br>').replace(/[;#]/g, (character) => `#${character.charCodeAt(0)};`);
}
