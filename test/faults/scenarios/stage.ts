import type { Client } from 'zookeeper-concurrent';

export interface Stage {
  readonly path: string;
  /** A client whose link is never cut. */
  readonly observer: Client;
  /** Makes one object for each of the two clients, and a third for the observer. */
  readonly each: <T>(make: (client: Client) => T) => [T, T, T];
}

/** It destroys whatever is persistent, so that its path vanishes. */
export type Scenario = (stage: Stage) => Promise<void>;
