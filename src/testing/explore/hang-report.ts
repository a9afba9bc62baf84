/** Says who waits for what in a run that will not end. */
import type { Wait } from '../../client/wait.js';
import type { TraceRecorder } from '../../trace/recorder.js';
import { oneLine } from '../../trace/words.js';
import type { SimulatedProcess } from './simulated-process.js';

const MOST_LINES = 20;

export interface Sleep {
  readonly process: SimulatedProcess | undefined;
  readonly untilMs: number;
}

interface LockWait {
  readonly waiter: SimulatedProcess;
  readonly path: string;
  readonly holders: readonly SimulatedProcess[];
  /** Whether it is made inside a function that its client runs. */
  readonly isNested: boolean;
}

export class HangReport {
  readonly #processes: readonly SimulatedProcess[];
  readonly #crashed: readonly SimulatedProcess[];
  readonly #sleeps: readonly Sleep[];
  readonly #calls: ReturnType<TraceRecorder['pending']>;
  readonly #waits: readonly LockWait[];

  constructor(processes: readonly SimulatedProcess[], sleeps: Iterable<Sleep>, recorder: TraceRecorder) {
    this.#processes = processes.filter(({ isAlive }) => isAlive);
    this.#crashed = processes.filter(({ crashed }) => crashed.cancelled);
    this.#sleeps = [...sleeps];
    this.#calls = recorder.pending();
    this.#waits = this.#processes.flatMap((waiter) => {
      const calls = new Map(callsOf(waiter).map((wait) => [wait.call.id, wait]));
      return [...waiter.waits].flatMap(([id, { path }]) => {
        const holders = this.#processes.filter((each) => pathsHeldBy(each).includes(path));
        return calls.has(id) ? { waiter, path, holders, isNested: isNested(waiter, calls.get(id)!) } : [];
      });
    });
  }

  /** A circle of clients that each wait for the next, in words. */
  deadlock(): string | undefined {
    const seen = new Set<LockWait>();
    const follow = (wait: LockWait, trail: readonly LockWait[]): readonly LockWait[] | undefined => {
      if (trail.includes(wait)) return trail.slice(trail.indexOf(wait));
      if (seen.has(wait)) return undefined;
      seen.add(wait);
      for (const next of this.#waits) {
        // A caller that merely queues beside its client's running function is not what that one waits for.
        const blocks =
          next.isNested || (!next.waiter.runtime.drain.hasHolders && next.waiter !== wait.waiter);
        const circle = blocks && wait.holders.includes(next.waiter) && follow(next, [...trail, wait]);
        if (circle) return circle;
      }
      return undefined;
    };
    const circle = this.#waits.reduce<ReturnType<typeof follow>>(
      (found, wait) => found ?? follow(wait, []),
      undefined,
    );
    const links = circle?.map(
      ({ waiter, path }, i) => `${waiter.name} holds ${circle.at(i - 1)!.path} and waits for ${path}`,
    );
    return links && oneLine(links.join('; '));
  }

  /** Whether the scenario, or a function under a hold, waits for something other than the library or a sleep. */
  waitsForUnknown(): boolean {
    const isStuck = (each: SimulatedProcess): boolean =>
      each.runtime.drain.hasHolders && !callsOf(each).some((wait) => isNested(each, wait));
    return this.#sleeps.length === 0 && (this.#calls.length === 0 || this.#processes.some(isStuck));
  }

  toString(): string {
    const waits = this.#waits.map(({ waiter, path, holders }) => {
      const held = holders.length > 0 ? `, held by ${holders.map(({ name }) => name).join(' and ')}` : '';
      return `${waiter.name} waits for ${path}${held}`;
    });
    const sleeps = this.#sleeps.map(
      ({ process, untilMs }) => `${process?.name ?? 'the scenario'} sleeps until ${untilMs.toFixed(1)} ms`,
    );
    const calls = this.#calls.map(
      ({ client, text, atMs }) => `${client} is in ${text}, since ${atMs.toFixed(1)} ms`,
    );
    const crashes = this.#crashed.map(({ name }) => `${name} has crashed`);
    const lines = [calls, sleeps, [...new Set(waits)]].flatMap(shortened);
    if (lines.length === 0) lines.push('no call of the library is waiting, and no world.sleep');
    return ['Who waits for what:', ...[...lines, ...crashes].map((line) => `  ${oneLine(line)}`)].join('\n');
  }
}

function callsOf({ runtime }: SimulatedProcess): Wait[] {
  return [...runtime.drain.calls] as Wait[];
}

function isNested({ runtime }: SimulatedProcess, wait: Wait): boolean {
  return wait.context?.body?.runsIn(runtime.drain) === true;
}

function pathsHeldBy({ holds }: SimulatedProcess): string[] {
  return Array.from(holds.values(), ({ path }) => path);
}

function shortened(lines: readonly string[]): readonly string[] {
  return lines.length > MOST_LINES
    ? [...lines.slice(0, MOST_LINES), `… ${lines.length - MOST_LINES} more`]
    : lines;
}
