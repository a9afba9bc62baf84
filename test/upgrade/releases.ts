/** The last release and the current code, side by side in one process and on one server. */
import { pathToFileURL } from 'node:url';
import { describe, onTestFinished } from 'vitest';
import * as current from 'zookeeper-concurrent';
import { useRealWorld } from '../support/world.js';
import { RELEASE_FILE } from './build-release.js';

/** The tests use only what both have. */
type Library = typeof current;

/** A client, with the library that it belongs to. */
export type Side = Library & { readonly zk: current.Client };

export interface Meeting {
  readonly path: string;
  readonly first: Side;
  readonly second: Side;
}

const released = (await import(pathToFileURL(RELEASE_FILE).href)) as Library;

/** Runs a suite twice, with each version going first. Clients are named `first` and `second`. */
export function inBothOrders(suite: (meet: () => Promise<Meeting>) => void): void {
  const world = useRealWorld();
  const open = async (library: Library, name: string): Promise<Side> => {
    const zk = await library.connect(world.server.connectString, { name, sessionTimeout: 60_000 });
    onTestFinished(() => zk.close());
    return { ...library, zk };
  };
  const meeting = (first: Library, second: Library) => async () => ({
    path: world.path(),
    first: await open(first, 'first'),
    second: await open(second, 'second'),
  });
  describe('the release first, then the current code', () => suite(meeting(released, current)));
  describe('the current code first, then the release', () => suite(meeting(current, released)));
}
