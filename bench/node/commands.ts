import { createInterface } from 'node:readline';
import { inspect } from 'node:util';

export type Commands = Record<string, (...words: string[]) => Promise<object | void>>;

/** Answers each line of stdin with a line of JSON, and exits when stdin ends, even in the middle of a command. */
export async function answer(commands: Commands): Promise<void> {
  for await (const line of createInterface({ input: process.stdin }).on('close', () => process.exit())) {
    const [name, ...words] = line.split(' ');
    const reply = await commands[name!]!(...words).catch((error: unknown) => ({ error: inspect(error) }));
    console.log(JSON.stringify(reply ?? {}));
  }
}
