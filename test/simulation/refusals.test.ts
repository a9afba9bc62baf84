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
