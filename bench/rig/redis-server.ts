import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { freePort } from '../../src/testing/free-port.js';
import { startWatchdog } from '../../src/testing/watchdog.js';

export interface RedisServer {
  readonly port: number;
  stop(): Promise<void>;
}

/** A Redis on loopback that, as by default, does not log its writes to disk. */
export async function launchRedis(): Promise<RedisServer> {
  const port = await freePort();
  const folder = mkdtempSync(join(tmpdir(), 'redis-'));
  const args = ['--bind', '127.0.0.1', '--port', String(port), '--dir', folder, '--save', ''];
  const child = spawn('redis-server', args, { stdio: ['ignore', 'pipe', 'inherit'] });
  const gone = once(child, 'exit');
  const watchdog = startWatchdog(folder);
  watchdog.guard(child.pid);
  const stop = async (): Promise<void> => {
    child.kill('SIGKILL');
    await gone;
    await rm(folder, { recursive: true, force: true });
    await watchdog.dismiss();
  };
  const log: string[] = [];
  for await (const line of createInterface({ input: child.stdout })) {
    if (line.includes('Ready to accept connections')) return { port, stop };
    log.push(line);
  }
  await stop();
  throw new Error(`redis-server exited while starting. It printed:\n${log.join('\n')}`);
}
