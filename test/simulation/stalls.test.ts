import { expect, test } from 'vitest';
import { AtomicLong } from 'zookeeper-concurrent';
import { Laboratory } from './laboratory.js';

const STALL_MS = 20_000;

test('a link is kept although a stall has kept a request from leaving', () =>
  Laboratory.run(async (lab) => {
    const { zk, machine } = await lab.connect();
    const counter = new AtomicLong(zk, '/counter');
    await counter.set(1);
    const states: string[] = [];
    const subscription = zk.state$.subscribe((state) => states.push(state));
    lab.latencyMs = 200;
    lab.strike('request', STALL_MS + 100);
    const setting = counter.set(2);
    await lab.sleep(1);
    machine.pausedUntilMs = lab.nowMs + STALL_MS;
    await setting;
    subscription.unsubscribe();
    expect(states).toEqual(['connected']);
  }));
