/** A child process that is spoken to in lines. */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';

export class Child implements AsyncDisposable {
  readonly exited: Promise<number | null>;
  readonly #process;
  readonly #lines: AsyncIterator<string, undefined>;
  #errors = '';

  constructor(command: string, args: string[]) {
    this.#process = spawn(command, args);
    this.#process.stderr.on('data', (chunk) => (this.#errors += chunk));
    this.#lines = createInterface(this.#process.stdout)[Symbol.asyncIterator]();
    this.exited = once(this.#process, 'close').then(([code]) => code);
  }

  async nextLine(): Promise<string> {
    const { value } = await this.#lines.next();
    if (value !== undefined) return value;
    throw new Error(`the child exited with ${await this.exited}:\n${this.#errors}`);
  }

  ask(line: string): Promise<string> {
    this.#process.stdin.write(`${line}\n`);
    return this.nextLine();
  }

  signal(signal: NodeJS.Signals): void {
    this.#process.kill(signal);
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.signal('SIGKILL');
    await this.exited;
  }
}
