/** Run as a process: ends a connection in the way that its second argument names, and should then exit. */
import type { Connection } from '../../src/core/connection.js';
import { parseConnectString } from '../../src/wire/connect-string.js';
import { wireConnector } from '../../src/wire/connection.js';

const [connectString, when] = process.argv.slice(2);
const on = (moment: string) => (): void => {
  if (moment === when) void connection.close().then(() => console.log('closed'));
};

const connection: Connection = wireConnector(parseConnectString(connectString).servers, undefined)(
  { timeoutMs: 3_600_000, auth: undefined },
  {
    connected() {
      void connection.send({ op: 'exists', path: '/', watch: false });
      on('connected')();
    },
    disconnected: on('disconnected'),
    attemptFailed: on('attemptFailed'),
    ended: (reason) => console.log(reason),
    notified: on('notified'),
  },
);
on('connecting')();
