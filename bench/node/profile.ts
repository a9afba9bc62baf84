import { mkdir, writeFile } from 'node:fs/promises';
import type { Profiler } from 'node:inspector';
import { Session } from 'node:inspector/promises';
import { basename, dirname } from 'node:path';

const SHOWN = 12;

function hottest({ nodes }: Profiler.Profile): string[] {
  const hits = new Map<string, number>();
  let total = 0;
  for (const { callFrame, hitCount = 0 } of nodes) {
    const place = callFrame.url && `${basename(callFrame.url)}:${callFrame.lineNumber + 1}`;
    const name = `${callFrame.functionName || '(anonymous)'} ${place}`;
    hits.set(name, (hits.get(name) ?? 0) + hitCount);
    total += hitCount;
  }
  const top = [...hits].sort(([, a], [, b]) => b - a).slice(0, SHOWN);
  return top.map(([name, count]) => `${((100 * count) / total).toFixed(1).padStart(12)}% ${name}`);
}

/** Starts the CPU profiler, and gives the function that stops it and writes `file`. */
export async function startProfile(file: string): Promise<() => Promise<void>> {
  const session = new Session();
  session.connect();
  await session.post('Profiler.enable');
  await session.post('Profiler.start');
  return async () => {
    const { profile } = await session.post('Profiler.stop');
    session.disconnect();
    await mkdir(dirname(file), { recursive: true });
    await writeFile(file, JSON.stringify(profile));
    console.error([`Self time in ${file}:`, ...hottest(profile)].join('\n'));
  };
}
