import { askFourLetter } from '../../src/testing/four-letter.js';
import { parseConnectString } from '../../src/wire/connect-string.js';

/** Sends a four-letter command to the first server of a loopback connect string. Bypass any proxy. */
export function fourLetter(connectString: string, word: string): Promise<string> {
  return askFourLetter(parseConnectString(connectString).servers[0]!.port, word, 10_000);
}

/** One of the numbers that `mntr` reports. */
export async function metric(connectString: string, name: string): Promise<number> {
  const report = await fourLetter(connectString, 'mntr');
  const line = report.split('\n').find((candidate) => candidate.startsWith(`${name}\t`));
  if (line === undefined) throw new Error(`mntr did not report ${name}: ${report.slice(0, 200)}`);
  return Number(line.slice(name.length));
}

/** The data and child watches of all sessions on that server. */
export const watchCount = (connectString: string): Promise<number> => metric(connectString, 'zk_watch_count');

/** All znodes, including the server's own. */
export const nodeCount = (connectString: string): Promise<number> => metric(connectString, 'zk_znode_count');
