import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { expect, onTestFinished } from 'vitest';
import type { Client } from 'zookeeper-concurrent';
import { bundled } from '../support/bundled.js';

const cycle: unknown[] = [];
cycle.push(cycle);

/** Checks that `store` refuses whatever JSON would change, and a value over the size limit. */
export async function expectBadValuesRefused(store: (value: unknown) => Promise<unknown>) {
  const partlyLost = [{ [Symbol('key')]: 1 }, Object.assign([1], { extra: 2 })];
  for (const value of [undefined, NaN, Infinity, 1n, cycle, new Date(), new Map(), () => 1, ...partlyLost]) {
    await expect(store({ value })).rejects.toBeInstanceOf(TypeError);
  }
  await expect(store('x'.repeat(512 * 1024))).rejects.toBeInstanceOf(RangeError);
}

/** Stores a string as it is, so that a reader who expects JSON cannot decode it. */
export const TEXT = { encode: (text: string) => text, decode: (data: Buffer) => data.toString() };

/** Runs one of `programs` in a process of its own, which does not outlive the test. */
export function start(program: string, ...args: string[]) {
  const file = bundled(`programs/${program}.ts`, import.meta.url);
  const child = spawn(process.execPath, [file, ...args], {
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  const lines: string[] = [];
  createInterface(child.stdout).on('line', (line) => lines.push(line));
  const kill = () => void child.kill('SIGKILL');
  onTestFinished(kill);
  return { lines, kill, exitCode: once(child, 'close').then(([code]) => code as number | null) };
}

/** Where a queue or topic keeps its values. */
export async function folderOf(zk: Client, path: string) {
  return `${path}/${(await zk.getChildren(path)).find((name) => /^~[\da-f-]{36}$/.test(name))}`;
}
