import { spawn } from 'node:child_process';
import { once } from 'node:events';

/** Its input ends when we do, even by SIGKILL, which no exit handler would see. */
const PROGRAM = `
let pid = 0;
require('node:readline').createInterface({ input: process.stdin })
  .on('line', (line) => { pid = Number(line); })
  .on('close', () => {
    try {
      if (pid > 0) process.kill(pid, 'SIGKILL');
    } finally {
      require('node:fs').rmSync(process.argv[1], { recursive: true, force: true, maxRetries: 5 });
    }
  });
`;

/** A small process that kills a server and removes its folder if this process ends first. */
export interface Watchdog {
  /** Names the process to kill, or none. */
  guard(pid: number | undefined): void;
  /** Ends the watchdog, which then cleans up nothing. */
  dismiss(): Promise<void>;
}

export function startWatchdog(folder: string): Watchdog {
  const child = spawn(process.execPath, ['-e', PROGRAM, folder], {
    // In a group of its own, it outlives the Ctrl-C that ends us.
    detached: true,
    windowsHide: true,
    stdio: ['pipe', 'ignore', 'ignore'],
    env: { ...process.env, NODE_OPTIONS: '' },
  });
  // Losing the watchdog loses only the safety net: `stop()` still cleans up.
  const gone = once(child, 'exit').catch(() => undefined);
  child.stdin.on('error', () => undefined);
  child.unref();
  return {
    guard: (pid) => void child.stdin.write(`${pid ?? 0}\n`),
    async dismiss() {
      child.ref();
      child.kill('SIGKILL');
      await gone;
    },
  };
}
