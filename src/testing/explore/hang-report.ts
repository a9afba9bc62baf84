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
  readonly call: Wait;
}

/** What is read here of a wait's async context. The key of a lock's scope ends with a space and its path. */
interface Scopes {
  around(): readonly { readonly key: string | undefined }[];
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
        return calls.has(id) ? { waiter, path, holders, call: calls.get(id)! } : [];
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
        const circle = holdsUp(next, wait) && follow(next, [...trail, wait]);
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

/** Whether a wait keeps its client from giving up what the other one waits for, and does not merely run beside that hold. */
function holdsUp({ waiter, call }: LockWait, other: LockWait): boolean {
  const hold = [...waiter.holds.values()].find(({ path }) => path === other.path);
  if (!hold) return false;
  const scopes = (call.context as Scopes | undefined)?.around() ?? [];
  if (scopes.some(({ key }) => key?.endsWith(` ${hold.path}`))) return true;
  // Permits and a plain `lock()` have no such scope, so here it goes by the client.
  if (waiter === other.waiter) return false;
  return !waiter.runtime.drain.hasHolders || (hold.mode === 'permits' && isNested(waiter, call));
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
