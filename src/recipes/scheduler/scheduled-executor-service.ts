import type { Client } from '../../client/client.js';
import { siteOf, type Site } from '../../client/site.js';
import { calling, type Wait } from '../../client/wait.js';
import { checkFunction, checkName, checkOptions } from '../../core/arguments.js';
import { quote } from '../../core/describe.js';
import { checkUnit } from '../../core/duration.js';
import { DestroyedError } from '../../core/errors.js';
import type { Reader } from '../../core/reader.js';
import type { TimeUnit } from '../../core/time-unit.js';
import { noop } from '../../core/undo.js';
import {
  SCHEDULE,
  schedulePath,
  SCHEDULER,
  type StoredSchedule,
  type Timing,
} from '../../format/schedule.js';
import { Cell } from '../../synchronizer/cell/cell.js';
import type { Incarnation } from '../../synchronizer/cell/incarnation.js';
import { readClock } from '../ensemble-time.js';
import { Runner, type ScheduledRun, type Task } from './runner.js';
import { cronTiming, fixedTiming, nextTick, retimed } from './ticks.js';

/** The last argument of a method that schedules. */
export interface ScheduleOptions {
  /** Hears what a run throws, and the `HoldLostError` of one that lost its hold. Default: a process warning. */
  readonly onError?: ((error: unknown, run: ScheduledRun) => unknown) | undefined;
}

/** The last argument of `scheduleCron`. */
export interface CronOptions extends ScheduleOptions {
  /** An IANA time zone, such as `'Europe/Oslo'`. Default: `'UTC'`. */
  readonly timezone?: string | undefined;
}

/** This process's part in a schedule. */
export interface Schedule {
  /** How long until the next tick that has not finished, in whole units. It is 0 or less once that is due. */
  getDelay(unit: TimeUnit): Promise<number>;
  /**
   * Starts no more ticks in this process, and resolves once one that is running here has finished. Called inside
   * that run, it does not wait. The other processes go on.
   */
  withdraw(): Promise<void>;
}

/**
 * Periodic work for a fleet. Every replica makes the same call, and each tick runs in one of them.
 *
 * Valid runs of one name never overlap, and a tick that has finished never runs again. One that was cut short is
 * run again, unless a later one is due. Times are by the ensemble's clock.
 */
export class ScheduledExecutorService {
  readonly #site: Site;
  readonly #cell: Cell<object>;

  /** Does no I/O. */
  constructor(client: Client, path: string) {
    this.#site = siteOf(client, path, this);
    // A `timezone` that was dropped in silence would move every tick.
    if (arguments[2] !== undefined)
      throw new TypeError('a ScheduledExecutorService takes no options; give them to each schedule');
    this.#cell = new Cell(this.#site, SCHEDULER, { initial: {}, onlyWritesCreate: true });
  }

  /** Ticks `initialDelay` after the name's first use in the fleet, and then each `period`. Missed ticks collapse into the latest. */
  async scheduleAtFixedRate(
    name: string,
    fn: (run: ScheduledRun) => unknown,
    initialDelay: number,
    period: number,
    unit: TimeUnit,
    options?: ScheduleOptions,
  ): Promise<Schedule> {
    const task = taskOf(name, fn, checkOptions(options, 'onError'));
    return this.#schedule(task, fixedTiming('rate', initialDelay, period, unit));
  }

  /** Ticks `initialDelay` after the name's first use in the fleet, and then `delay` after each run has finished. */
  async scheduleWithFixedDelay(
    name: string,
    fn: (run: ScheduledRun) => unknown,
    initialDelay: number,
    delay: number,
    unit: TimeUnit,
    options?: ScheduleOptions,
  ): Promise<Schedule> {
    const task = taskOf(name, fn, checkOptions(options, 'onError'));
    return this.#schedule(task, fixedTiming('delay', initialDelay, delay, unit));
  }

  /** Ticks by a cron expression of five fields, or six with the seconds first. Missed ticks collapse into the latest. */
  async scheduleCron(
    name: string,
    fn: (run: ScheduledRun) => unknown,
    expression: string,
    options?: CronOptions,
  ): Promise<Schedule> {
    const { timezone = 'UTC', onError } = checkOptions(options, 'timezone', 'onError');
    return this.#schedule(taskOf(name, fn, { onError }), cronTiming(expression, timezone));
  }

  /**
   * Ends a schedule in every process, aborts the signal of its run if there is one, and gives whether it was there.
   * Scheduling the name again is a first use.
   */
  async unschedule(name: string): Promise<boolean> {
    checkName('name', name);
    return calling(this.#site, async (wait) => {
      const scheduler = await this.#cell.query(alive, wait);
      const schedule = scheduler && (await this.#cellOf(scheduler, { name }).find(wait, false));
      if (schedule) await wait.repeating((session) => schedule.destroy(session));
      return schedule !== undefined;
    });
  }

  /** Ends every schedule, and removes the scheduler from ZooKeeper. Objects that have used it get `DestroyedError`. */
  destroy(): Promise<void> {
    return this.#cell.destroy();
  }

  async #schedule(task: Task, timing: Timing): Promise<Schedule> {
    const site = this.#site;
    const incarnation = await calling(site, (wait) => this.#store(task.name, timing, wait));
    const runner = new Runner(site, incarnation, task);
    const getDelay = async (unit: TimeUnit, wait: Wait): Promise<number> => {
      const { state } = await wait.query((session) => incarnation.read(session));
      const leftMs = nextTick(state) - (await readClock(incarnation, wait));
      return Math.trunc((leftMs * 1e6) / unit.toNanos(1)) + 0;
    };
    return {
      getDelay: (unit) =>
        calling(site, (wait) => getDelay(checkUnit(unit), wait)).catch((error: unknown) => {
          if (!(error instanceof DestroyedError)) throw error;
          throw new DestroyedError(`the schedule ${quote(task.name)} has been ended`, site);
        }),
      withdraw: () => runner.withdraw(),
    };
  }

  async #store(name: string, timing: Timing, wait: Wait): Promise<Incarnation<StoredSchedule>> {
    const scheduler = await this.#cell.attach(wait);
    for (;;) {
      await this.#cell.query(alive, wait);
      const cell = this.#cellOf(scheduler, { name, timing });
      const schedule = await cell.attach(wait);
      try {
        // Creating it brings back the folder of a scheduler that was destroyed meanwhile.
        await this.#cell.query(alive, wait).catch(async (error: unknown) => {
          if (error instanceof DestroyedError) await cell.destroy().catch(noop);
          throw error;
        });
        const nowMs = await readClock(schedule, wait);
        await cell.update((state) => ({ result: undefined, state: retimed(state, timing, nowMs) }), wait);
        return schedule;
      } catch (error) {
        // Unless the whole scheduler has gone, which the next round finds, the name was unscheduled just before.
        if (!(error instanceof DestroyedError)) throw error;
      }
    }
  }

  #cellOf({ folder }: Incarnation<object>, initial: { name: string; timing?: Timing }): Cell<StoredSchedule> {
    const site = { runtime: this.#site.runtime, path: schedulePath(folder, initial.name) };
    return new Cell(site, SCHEDULE, { initial: initial as StoredSchedule });
  }
}

function taskOf(name: string, fn: Task['fn'], { onError }: ScheduleOptions): Task {
  checkName('name', name);
  checkFunction('fn', fn);
  if (onError !== undefined) checkFunction('onError', onError);
  return { name, fn, onError };
}

/** Throws if it has been destroyed. */
async function alive(incarnation: Incarnation<object>, reader: Reader): Promise<Incarnation<object>> {
  await incarnation.read(reader);
  return incarnation;
}
