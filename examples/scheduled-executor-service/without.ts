// Each watchman goes by a timer of their own, as replicas do with setInterval. Each round should be made once.
import { setTimeout as sleep } from 'node:timers/promises';
import type { TimeUnit } from 'zookeeper-concurrent';

export * from 'zookeeper-concurrent';

let isEnded = false;
const timers: Promise<void>[] = [];

export class ScheduledExecutorService {
  async scheduleAtFixedRate(
    _name: string,
    fn: () => Promise<void>,
    delay: number,
    period: number,
    unit: TimeUnit,
  ) {
    const repeat = async () => {
      while (!isEnded) await Promise.all([fn(), sleep(unit.toMillis(period))]);
    };
    timers.push(sleep(unit.toMillis(delay)).then(repeat));
  }

  async unschedule(): Promise<boolean> {
    isEnded = true;
    await Promise.all(timers);
    return true;
  }
}
