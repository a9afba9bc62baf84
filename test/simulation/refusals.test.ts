import { expect, test } from 'vitest';
import { AtomicLong } from 'zookeeper-concurrent';
import { Laboratory } from './laboratory.js';

test('a receipt that the server has refused to delete goes once it relents', () =>
  Laboratory.run(async (lab) => {
    const receipts = () => lab.ensemble.paths().filter((path) => path.includes('/receipt-'));
    await new AtomicLong((await lab.connect()).zk, '/counter').incrementAndGet();

    lab.ensemble.refuse(({ op }) => (op === 'delete' ? 'NO_AUTH' : undefined), 1500);

    await lab.sleep(1500);
    expect(receipts()).toHaveLength(1);
    await lab.sleep(1000);
    expect(receipts()).toEqual([]);
  }));

test('a receipt that the server keeps refusing to delete is tried ever more rarely, and still goes', () =>
  Laboratory.run(async (lab) => {
    await new AtomicLong((await lab.connect()).zk, '/counter').incrementAndGet();
    const before = lab.writes;

    lab.ensemble.refuse(({ op }) => (op === 'delete' ? 'NO_AUTH' : undefined), 600_000);

    await lab.sleep(660_000);
    expect(lab.writes - before).toBeLessThan(60);
    expect(lab.ensemble.paths().filter((path) => path.includes('/receipt-'))).toEqual([]);
  }));
