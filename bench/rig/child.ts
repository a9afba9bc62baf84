import { spawn, type ChildProcessByStdio } from 'node:child_process';
import { createInterface } from 'node:readline';
import type { Readable, Writable } from 'node:stream';

const STALL_SECONDS = 90;

/** A process that answers each line with a line of JSON. It exits when its input ends, so never outlives us. */
export class Child {
  readonly #name: string;
  readonly #process: ChildProcessByStdio<Writable, Readable, null>;
  readonly #lines: AsyncIterator<string>;
  readonly #gone: Promise<unknown>;

  constructor(name: string, program: string, args: readonly string[]) {
    this.#name = name;
    this.#process = spawn(program, args, { stdio: ['pipe', 'pipe', 'inherit'] });
    this.#gone = new Promise((resolve) => this.#process.on('exit', resolve).on('error', resolve));
    // A broken pipe means that it has exited, which `ask` reports.
    this.#process.stdin.on('error', () => undefined);
    this.#lines = createInterface({ input: this.#process.stdout })[Symbol.asyncIterator]();
  }

  async ask<T>(words: readonly (string | number)[], expectedSeconds = 0): Promise<T> {
    const command = words.join(' ');
    let fate = 'exited';
    const timer = setTimeout(
      () => {
        fate = 'stalled';
        this.#process.kill('SIGKILL');
      },
      (expectedSeconds + STALL_SECONDS) * 1000,
    );
    this.#process.stdin.write(`${command}\n`);
    const line = await this.#lines.next();
    clearTimeout(timer);
    if (line.done) throw new Error(`${this.#name} ${fate} during "${command}"`);
    const answer = JSON.parse(line.value) as T & { error?: string };
    if (answer.error !== undefined)
      throw new Error(`${this.#name} failed during "${command}": ${answer.error}`);
    return answer;
  }

  async stop(): Promise<void> {
    this.#process.kill('SIGKILL');
    await this.#gone;
  }
}
