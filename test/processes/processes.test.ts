import { execFile } from 'node:child_process';
import { appendFileSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import { CountDownLatch } from 'zookeeper-concurrent';
import { bundled } from '../support/bundled.js';
import { useRealWorld } from '../support/world.js';

const world = useRealWorld();

/** Resolves when the program has exited by itself, with code 0. */
function run(program, chroot, settings = {}) {
  const file = bundled(program, import.meta.url);
  const argument = JSON.stringify({ connectString: world.server.connectString + chroot, ...settings });
  const running = promisify(execFile)(process.execPath, [file, argument]);
  onTestFinished(() => void running.child.kill());
  return running;
}

/** Who is inside after each step, given steps like `+read` and `-read`. */
function occupancy(steps) {
  let inside: string[] = [];
  return steps.map((step) => {
    const who = step.slice(1);
    return (inside = step.startsWith('+') ? [...inside, who] : inside.toSpliced(inside.indexOf(who), 1));
  });
}

test('separate processes coordinate through all five primitives', async () => {
  const [workers, rounds] = [3, 10];
  const directory = mkdtempSync(join(tmpdir(), 'journal-'));
  onTestFinished(() => rmSync(directory, { recursive: true }));
  const journal = join(directory, 'steps');
  const [zk, chroot] = [await world.connect(), world.path()];
  const exits = Array.from({ length: workers }, (_, i) =>
    run('worker.ts', chroot, { journal, name: `worker ${i}`, workers, rounds }),
  );
  const start = async () => {
    await new CountDownLatch(zk, `${chroot}/ready`, workers).await();
    appendFileSync(journal, 'latch opening\n');
    await new CountDownLatch(zk, `${chroot}/start`, 1).countDown();
  };
  await Promise.all([start(), ...exits]);

  const lines = readFileSync(journal, 'utf8').split('\n');
  const steps = (topic) =>
    lines.filter((line) => line.startsWith(`${topic} `)).map((line) => line.split(' ')[1]);
  const mostInside = (topic) => Math.max(...occupancy(steps(topic)).map((inside) => inside.length));
  expect(steps('latch')).toEqual(['opening', ...Array(workers).fill('passed')]);

  expect(mostInside('lock')).toBe(1);
  const tokens = steps('lock')
    .filter((step) => step.startsWith('+'))
    .map(BigInt);
  expect(tokens.filter((token, i) => token > (tokens[i - 1] ?? 0n))).toHaveLength(workers * rounds);

  expect(steps('semaphore')).toHaveLength(2 * workers * rounds);
  expect(mostInside('semaphore')).toBeLessThanOrEqual(2);

  const withWriter = occupancy(steps('read-write')).filter((inside) => inside.includes('write'));
  expect(withWriter).toEqual(Array.from({ length: workers * rounds }, () => ['write']));

  const generation = [...Array(workers).fill('arriving'), 'action'];
  expect(steps('barrier')).toEqual(Array(rounds).fill(generation).flat());
});

test('close() rejects every waiter and lets the process exit', async () => {
  expect(await run('closer.ts', world.path())).toEqual({
    stdout: `${Array(4).fill('ClosedError').join()}\n`,
    stderr: '',
  });
});
