/**
 * Keeps count of a session's ephemeral nodes.
 *
 * ZooKeeper ends a session with one transaction that lists all their paths, and no server can read back one of
 * over 2 MiB: the whole ensemble then fails to start (ZOOKEEPER-4306). So the count must never be too low. It may
 * be too high, since others can delete our nodes, and is therefore checked with the server before a refusal.
 */
import type { Create, Reply, Request, Results, Write } from '../core/connection.js';
import { textBytes } from '../core/packet-size.js';

export const MAX_EPHEMERAL_BYTES = 1_500_000;
/** For the nodes that a multi makes, so that a client at its limit can still update and release. */
const RESERVE_BYTES = 100_000;
const SEQUENCE_DIGITS = 11;
const COUNT_LASTS_MS = 1000;

function isEphemeral(step: Request | Write): step is Create {
  return step.op === 'create' && (step.mode === 'ephemeral' || step.mode === 'ephemeralSequential');
}

/** The most that a request can add. */
export function ephemeralBytes(request: Request | Write): number {
  if (request.op === 'multi') return request.writes.reduce((sum, write) => sum + ephemeralBytes(write), 0);
  return isEphemeral(request) ? textBytes(request.path) + SEQUENCE_DIGITS : 0;
}

export class Ephemerals {
  /** Whether the session has ever asked for one. */
  everAsked = false;
  #known = new Set<string>();
  /** The paths that were asked for in requests whose replies were lost. */
  readonly #unsure = new Set<string>();
  /** Those of both sets, and of the nodes that the last count found revived. */
  #bytes = 0;
  #bytesInFlight = 0;
  #countedAtMs = -Infinity;

  /** Whether a request that adds `bytes` may be sent, or what must happen before that can be said. */
  judge(request: Request, bytes: number, nowMs: number): 'send' | 'refuse' | 'wait' | 'count' {
    const limit = MAX_EPHEMERAL_BYTES + (request.op === 'multi' && !request.isBatch ? RESERVE_BYTES : 0);
    if (bytes === 0 || this.#bytes + this.#bytesInFlight + bytes <= limit) return 'send';
    if (this.#bytesInFlight > 0) return 'wait';
    return nowMs - this.#countedAtMs < COUNT_LASTS_MS ? 'refuse' : 'count';
  }

  sent(bytes: number): void {
    this.#bytesInFlight += bytes;
    this.everAsked ||= bytes > 0;
  }

  settled(request: Request, bytes: number, reply: Reply<unknown>): void {
    this.#bytesInFlight -= bytes;
    if (!this.everAsked) return;
    const steps = request.op === 'multi' ? request.writes : [request];
    if (reply.ok) {
      const results = (request.op === 'multi' ? reply.value : [reply.value]) as Results['multi'];
      for (const [i, step] of steps.entries()) {
        if (isEphemeral(step)) this.#add(results[i]!.path!);
        else if (step.op === 'delete') this.#remove(step.path);
      }
    } else if (reply.code === 'CONNECTION_LOSS') {
      for (const step of steps) if (isEphemeral(step)) this.#unsure.add(step.path);
      this.#bytes += bytes;
    } else if (reply.code === 'NO_NODE' && request.op === 'delete') this.#remove(request.path);
  }

  /**
   * Takes the server's list for the truth, and gives the nodes in it that we had deleted. Those are back because
   * the ensemble was restored from a backup, and would block their lines for as long as the session lives.
   */
  counted(paths: readonly string[] | undefined, nowMs: number): string[] {
    this.#countedAtMs = nowMs;
    if (!paths) return [];
    const wasAskedFor = (path: string): boolean =>
      [0, SEQUENCE_DIGITS - 1, SEQUENCE_DIGITS].some((cut) =>
        this.#unsure.has(path.slice(0, path.length - cut)),
      );
    const revived = paths.filter((path) => !this.#known.has(path) && !wasAskedFor(path));
    this.#known = new Set(paths);
    // Should its deletion be lost, the next count gives it again.
    for (const path of revived) this.#known.delete(path);
    this.#unsure.clear();
    this.#bytes = paths.reduce((sum, path) => sum + textBytes(path), 0);
    return revived;
  }

  #add(path: string): void {
    if (!this.#known.has(path)) this.#bytes += textBytes(path);
    this.#known.add(path);
  }

  #remove(path: string): void {
    if (this.#known.delete(path)) this.#bytes -= textBytes(path);
  }
}
