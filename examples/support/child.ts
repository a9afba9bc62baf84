import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { first, firstValueFrom, ReplaySubject } from 'rxjs';

export interface ChildOptions {
  readonly env?: Record<string, string>;
  /** Keeps its output off the screen. */
  readonly quiet?: boolean;
}

/** Prints a line under its speaker's name. */
export function say(name: string, line: string): void {
  console.log(`${name.padEnd(9)} | ${line}`);
}

/** A script running in another Node process. */
export class Child {
  /** Its exit code, or the signal that ended it. */
  readonly exited: Promise<number | string>;
  readonly #lines = new ReplaySubject<string>();
  readonly #process;

  constructor(
    readonly name: string,
    script: URL,
    { env, quiet }: ChildOptions,
  ) {
    this.#process = spawn(process.execPath, ['--import', 'tsx', fileURLToPath(script)], {
      env: { ...process.env, NAME: name, ...env },
      stdio: ['pipe', 'pipe', 'inherit'],
    });
    if (!quiet) this.#lines.subscribe((line) => say(name, line));
    createInterface(this.#process.stdout)
      .on('line', (line) => this.#lines.next(line))
      .on('close', () => this.#lines.complete());
    this.exited = once(this.#process, 'close').then(([code, signal]) => code ?? signal);
  }

  /** Gives the first line, past or future, that contains `text`. Rejects if the process ends without one. */
  async printed(text: string): Promise<string> {
    const line = await firstValueFrom(this.#lines.pipe(first((each) => each.includes(text), null)));
    if (line === null) throw new Error(`${this.name} ended without printing "${text}"`);
    return line;
  }

  /** Sends a line to its standard input. */
  type(line: string): void {
    this.#process.stdin.write(`${line}\n`);
  }

  /** Sends a signal, and waits for the process to end. */
  kill(signal: NodeJS.Signals): Promise<number | string> {
    this.#process.kill(signal);
    return this.exited;
  }
}
