/** Prints only if an idle client holds the process open, and exits only if its abandoned session does not. */
import { MemoryServer } from '../../../src/testing/memory/server.js';
import { RecordedSession } from '../recorded-session.js';

const server = new MemoryServer();
const endpoint = server.endpoint();
const session = new RecordedSession(endpoint.connector, { timeoutMs: 3_600_000 });
await session.reaches('connected');
await new Promise((resolve) => setTimeout(resolve, 50).unref());

endpoint.partition();
await session.connection.close();
console.log(`still alive, sessions left: ${server.sessionCount()}`);
