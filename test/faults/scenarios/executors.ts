import { firstValueFrom } from 'rxjs';
import { expect } from 'vitest';
import { CancellationError, ExecutorService, ScheduledExecutorService, TimeUnit } from 'zookeeper-concurrent';
import { gate } from '../../support/waiting.js';
import { aborted, working } from '../../support/workers.js';
import { started } from '../calls.js';
import type { Scenario } from './stage.js';

export const executors: Record<string, Scenario> = {
  async 'a job that fails, is retried and succeeds, while another waits for room'({ path, each }) {
    const [a, b, seen] = each((zk) => new ExecutorService<string, string>(zk, path, { capacity: 1 }));
    const first = await a.submit('first', { attempts: 1 });
    const second = started(a.submit('second'));
    const runs: string[] = [];
    const worker = working(b, (input) => (runs.push(input) === 1 ? Promise.reject(new Error('no')) : input));
    await expect(first.get()).rejects.toMatchObject({ cause: { message: 'no' } });
    expect(await a.retry(first.id)).toBe(true);
    expect([await (await second.result).get(), await first.get()]).toEqual(['second', 'first']);
    await worker.stop();
    expect([runs, await firstValueFrom(seen.state$)]).toEqual([
      ['first', 'first', 'second'],
      { waiting: 0, running: 0, failed: 0 },
    ]);
    await seen.destroy();
  },

  async 'a running job that is cancelled'({ path, each }) {
    const [a, b, seen] = each((zk) => new ExecutorService<number, unknown>(zk, path));
    const began = gate<AbortSignal>();
    await seen.submit(1, { id: 'job' });
    const worker = working(b, (_, { signal }) => (began.open(signal), aborted(signal)));
    const [future, signal] = [await a.submit(2, { id: 'job' }), await began.opened];
    expect([await future.cancel(), await aborted(signal)]).toEqual([true, expect.any(CancellationError)]);
    await worker.stop();
    expect(await firstValueFrom(seen.state$)).toEqual({ waiting: 0, running: 0, failed: 0 });
    await seen.destroy();
  },

  async 'a tick that two would run'({ path, each }) {
    const [a, b, seen] = each((zk) => new ScheduledExecutorService(zk, path));
    const ran = gate();
    let runs = 0;
    const join = (scheduler: ScheduledExecutorService) =>
      scheduler.scheduleAtFixedRate('s', () => ran.open(runs++), 0, 1, TimeUnit.HOURS);
    const schedules = await Promise.all([join(a), join(b)]);
    await ran.opened;
    await expect.poll(() => schedules[1].getDelay(TimeUnit.MINUTES), { timeout: 20_000 }).toBe(59);
    await schedules[0].withdraw();
    expect([await a.unschedule('s'), runs]).toEqual([true, 1]);
    await schedules[1].withdraw();
    await seen.destroy();
  },
};
