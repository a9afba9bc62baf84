import type { Client } from '../client/client.js';
import type { Site } from '../client/site.js';
import type { Flags } from './flags.js';
import type { Block } from './output.js';

/** What a command has to say, in both of its forms. */
export interface Report {
  readonly status?: 0 | 1 | 2;
  readonly json: unknown;
  readonly lines: readonly Block[];
  /** For stderr. */
  readonly problems?: readonly string[];
}

export type Command = (site: Site, flags: Flags, client: Client) => Promise<Report>;
