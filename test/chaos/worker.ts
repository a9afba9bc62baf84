import { fork, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Entry } from '../history/history.js';
import { bundled } from '../support/bundled.js';
import { eventually } from './eventually.js';

const PROGRAM = bundled('worker-process.ts', import.meta.url);
const PHASES = ['starting', 'working', 'stopped', 'idle'] as const;

/** The parent's handle on a worker-process.ts. */
export class Worker {
  readonly #child: ChildProcess;
  readonly #file: string;
  readonly #exited: Promise<unknown>;
  #phase = 0;
  #printed = '';

  constructor(
    readonly name: string,
    connectString: string,
    folder: string,
    seed: number,
  ) {
    this.#file = join(folder, `${name}.jsonl`);
    writeFileSync(this.#file, '');
    this.#child = fork(PROGRAM, [connectString, name, this.#file, String(seed)], {
      execArgv: ['--no-warnings'],
      stdio: ['ignore', 'ignore', 'pipe', 'ipc'],
    });
    this.#child.stderr!.on('data', (text) => (this.#printed += String(text)));
    this.#child.on('message', (phase) => (this.#phase = phase as number));
    this.#exited = once(this.#child, 'exit');
  }

  /** Tells it to go on to its next phase. */
  proceed(): void {
    this.#throwIfCrashed();
    this.#child.send('proceed');
  }

  async until(phase: (typeof PHASES)[number] | 'gone'): Promise<void> {
    await eventually(`${this.name} to be ${phase}`, () => {
      this.#throwIfCrashed();
      return phase === 'gone' ? this.#child.exitCode === 0 : this.#phase >= PHASES.indexOf(phase);
    });
  }

  signal(signal: 'SIGSTOP' | 'SIGCONT'): void {
    this.#child.kill(signal);
  }

  async kill(): Promise<void> {
    this.#child.kill('SIGKILL');
    await this.#exited;
  }

  /** A kill may have cut the last line short. */
  history(): Entry[] {
    const lines = readFileSync(this.#file, 'utf8').split('\n').slice(0, -1);
    return lines.map((line) => JSON.parse(line) as Entry);
  }

  /** What it printed, if it has ended of its own accord with an error, such as an unhandled rejection. */
  get crash(): string | undefined {
    return this.#child.exitCode ? `${this.name} crashed:\n${this.#printed}` : undefined;
  }

  #throwIfCrashed(): void {
    if (this.crash) throw new Error(this.crash);
  }
}
