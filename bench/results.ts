/** Each measurement is saved as soon as it ends, in a file of its own, so that any can be taken again alone. */
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';

export interface Conditions {
  /** Lines on the machine, the programs and the settings, by subject. */
  readonly setup: Readonly<Record<string, string>>;
  /** The share of the processors' time that other programs were using just before the run. */
  readonly busyShare: number;
}

/** With more than this, the figures say more about the other programs than about ours. */
export const MOST_BUSY_SHARE = 0.2;

interface Saved extends Conditions {
  readonly data: unknown;
}

/** A result's name is also the command line that measures it, such as "young W7". */
const fileOf = (name: string): string => `${name.replaceAll(' ', '_')}.json`;
const nameOf = (file: string): string => basename(file, '.json').replaceAll('_', ' ');

export class Results {
  readonly saved = new Map<string, Saved>();
  /** The names that `get` was asked for in vain. */
  readonly missing = new Set<string>();

  static load(folder: string): Results {
    const results = new Results();
    const files = existsSync(folder) ? readdirSync(folder).filter((file) => file.endsWith('.json')) : [];
    for (const file of files.sort()) {
      results.saved.set(nameOf(file), JSON.parse(readFileSync(join(folder, file), 'utf8')) as Saved);
    }
    return results;
  }

  /** Writes it to `folder` too, if there is one. */
  add(name: string, result: Saved, folder: string | undefined): void {
    this.saved.set(name, result);
    if (folder === undefined) return;
    mkdirSync(folder, { recursive: true });
    writeFileSync(join(folder, fileOf(name)), JSON.stringify(result));
  }

  get(name: string): unknown {
    if (!this.saved.has(name)) this.missing.add(name);
    return this.saved.get(name)?.data;
  }
}
