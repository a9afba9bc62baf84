import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Dice } from '../../src/testing/explore/dice.js';
import { Machine } from '../../src/testing/explore/machine.js';
import { TimerQueue } from '../../src/testing/explore/timer-queue.js';
import { VirtualTime } from '../../src/testing/explore/virtual-time.js';

const runOut = (time: VirtualTime) => time.run(Infinity, () => false, expect.unreachable as () => void);

test('timers leave by time and then in the order they were set, whichever were stopped', () => {
  const property = fc.property(fc.array(fc.tuple(fc.nat(20), fc.boolean()), { size: 'medium' }), (plan) => {
    const queue = new TimerQueue();
    const timers = plan.map(([dueMs]) => queue.add(dueMs, () => {}));
    for (const [i, timer] of [...timers.entries(), ...timers.entries()]) if (plan[i][1]) queue.remove(timer);
    const left: unknown[] = [];
    for (let timer = queue.first; timer; timer = queue.first) {
      left.push(timer);
      queue.remove(timer);
    }
    expect(left).toEqual(timers.filter((_, i) => !plan[i][1]).sort((a, b) => a.dueMs - b.dueMs));
  });
  fc.assert(property, { seed: 1 });
});

test('all that a timer sets off runs before the next, through any chain of promises and ticks', async () => {
  const time = new VirtualTime(new Dice(1));
  const order: string[] = [];
  const chain = async () => {
    for (let i = 0; i < 5; i++) await new Promise((resolve) => process.nextTick(resolve));
    order.push('chain');
  };
  time.exactlyAfter(1, () => void chain());
  time.exactlyAfter(1, () => order.push('next'));
  expect([await runOut(time), order]).toEqual(['idle', ['chain', 'next']]);
});

test('a run stops if time will not pass', async () => {
  const time = new VirtualTime(new Dice(1));
  const again = () => void time.exactlyAfter(0, again);
  again();
  expect(await runOut(time)).toBe('spinning');
});

test("a machine's timers wait out a pause in order, end with a crash, and follow its rate", async () => {
  const time = new VirtualTime(new Dice(1));
  const [paused, crashed, slow] = [new Machine(time), new Machine(time), new Machine(time)];
  const fired: string[] = [];
  const note = (name: string) => () => fired.push(`${name} ${Math.round(time.nowMs)}`);
  paused.after(20, note('second'));
  paused.after(10, note('first'));
  paused.pause(50);
  time.exactlyAfter(40, () => paused.pause(30));
  crashed.after(10, note('never'));
  crashed.crash();
  slow.setRate(0.9);
  slow.after(90, note('slow'));

  await runOut(time);
  expect(fired).toEqual(['first 70', 'second 70', 'slow 100']);
});
