import { connect } from 'node:net';
import { text } from 'node:stream/consumers';

/** Sends one of ZooKeeper's four-letter commands to a port, and gives the answer. */
export function askFourLetter(
  port: number,
  word: string,
  timeoutMs: number,
  host: string = '127.0.0.1',
): Promise<string> {
  const socket = connect({ host, port, timeout: timeoutMs });
  socket.on('timeout', () => socket.destroy(new Error(`No answer to "${word}" within ${timeoutMs} ms`)));
  socket.write(word);
  return text(socket);
}

/** Like `askFourLetter` for a server that is starting, and so may refuse or ignore us: that gives `''`. */
export function probe(port: number, word: string, host?: string): Promise<string> {
  return askFourLetter(port, word, 500, host).catch(() => '');
}
