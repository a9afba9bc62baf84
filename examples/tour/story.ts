/**
 * The five scenes. In each, clients with sessions of their own use a primitive, while an observer, which
 * takes no part, follows it through `state$` or `count$`. The lanes show what the observer saw.
 */
import { map, type Observable } from 'rxjs';
import {
  CountDownLatch,
  CyclicBarrier,
  ReentrantLock,
  ReentrantReadWriteLock,
  Semaphore,
  type Client,
  type LockState,
} from 'zookeeper-concurrent';
import type { EmbeddedEnsemble, RealEnsemble } from '../support/ensemble.js';
import type { Snapshot, Status, Timeline } from './timeline.js';
import { startVictim, type Victim } from './victim.js';

export interface Scene {
  readonly primitive: string;
  readonly plot: string;
  readonly names: readonly string[];
  readonly snapshots$: Observable<Snapshot>;
  play(timeline: Timeline): Promise<unknown>;
}

type Cast = Record<'alice' | 'bob' | 'carol' | 'dave' | 'observer', Client> & { erin: Victim };

const NAMES = ['alice', 'bob', 'carol', 'dave'];

export async function gatherCast(ensemble: RealEnsemble | EmbeddedEnsemble): Promise<Cast> {
  return {
    alice: await ensemble.connect('alice'),
    bob: await ensemble.connect('bob'),
    carol: await ensemble.connect('carol'),
    dave: await ensemble.connect('dave'),
    observer: await ensemble.connect('observer'),
    erin: await startVictim(ensemble, 'erin'),
  };
}

/** Locks and semaphores say who holds and who waits. */
function byName(exclusive: Status = 'holding'): (state: LockState) => Snapshot {
  const held = { exclusive, shared: 'reading', permits: 'holding' } as const;
  return ({ holders, waiters }) =>
    Object.fromEntries([
      ...waiters.map(({ name }) => [name, 'waiting']),
      ...holders.map(({ name, mode }) => [name, held[mode]]),
    ]);
}

/** Latches and barriers only count, so in those scenes the clients move in the order of their lanes. */
function byTurn(statusOf: (turn: number) => Status): Snapshot {
  return Object.fromEntries(NAMES.map((name, turn) => [name, statusOf(turn)]));
}

export function latch({ alice, bob, carol, dave, observer }: Cast): Scene {
  const ready = (zk: Client) => new CountDownLatch(zk, '/ready', 3);
  return {
    primitive: 'CountDownLatch',
    plot: 'dave waits until the other three have counted down',
    names: NAMES,
    snapshots$: ready(observer).count$.pipe(
      map((count) => ({
        ...byTurn((turn) => (turn < 3 - count ? 'done' : 'working')),
        dave: count > 0 ? 'waiting' : 'released',
      })),
    ),
    play: (timeline) =>
      Promise.all([
        ready(dave).await(),
        timeline.after('dave', 'waiting').then(() => ready(alice).countDown()),
        timeline.after('alice', 'done').then(() => ready(bob).countDown()),
        timeline.after('bob', 'done').then(() => ready(carol).countDown()),
        timeline.after('dave', 'released'),
      ]),
  };
}

export function barrier({ alice, bob, carol, dave, observer }: Cast): Scene {
  const meeting = (zk: Client) => new CyclicBarrier(zk, '/meeting', 4);
  return {
    primitive: 'CyclicBarrier',
    plot: 'nobody goes on until all four have arrived',
    names: NAMES,
    snapshots$: meeting(observer).state$.pipe(
      map(({ waiting, generation }) =>
        byTurn((turn) => (generation > 0 ? 'released' : turn < waiting ? 'waiting' : 'working')),
      ),
    ),
    play: (timeline) =>
      Promise.all([
        timeline.after('alice', 'working').then(() => meeting(alice).await()),
        timeline.after('alice', 'waiting').then(() => meeting(bob).await()),
        timeline.after('bob', 'waiting').then(() => meeting(carol).await()),
        timeline.after('carol', 'waiting').then(() => meeting(dave).await()),
        timeline.after('dave', 'released'),
      ]),
  };
}

export function semaphore({ alice, bob, carol, dave, observer }: Cast): Scene {
  const pool = (zk: Client) => new Semaphore(zk, '/pool', 2);
  return {
    primitive: 'Semaphore',
    plot: 'four clients share two permits',
    names: NAMES,
    snapshots$: pool(observer).state$.pipe(map(byName())),
    play(timeline) {
      const useUntil = (zk: Client, name: string, status: Status) =>
        pool(zk).withPermits(1, () => timeline.after(name, status));
      return Promise.all([
        useUntil(alice, 'dave', 'waiting'),
        timeline.after('alice', 'holding').then(() => useUntil(bob, 'carol', 'holding')),
        timeline.after('bob', 'holding').then(() => useUntil(carol, 'dave', 'holding')),
        timeline.after('carol', 'waiting').then(() => useUntil(dave, 'carol', 'released')),
        timeline.after('dave', 'released'),
      ]);
    },
  };
}

export function readWriteLock({ alice, bob, carol, dave, observer }: Cast): Scene {
  const catalogue = (zk: Client) => new ReentrantReadWriteLock(zk, '/catalogue');
  return {
    primitive: 'ReentrantReadWriteLock',
    plot: 'readers share, and the writer is alone',
    names: NAMES,
    snapshots$: catalogue(observer).state$.pipe(map(byName('writing'))),
    play(timeline) {
      const useUntil = (zk: Client, side: 'readLock' | 'writeLock', name: string, status: Status) => {
        const lock = catalogue(zk)[side]();
        return lock.withLock(() => timeline.after(name, status));
      };
      return Promise.all([
        useUntil(alice, 'readLock', 'dave', 'waiting'),
        timeline.after('alice', 'reading').then(() => useUntil(bob, 'readLock', 'alice', 'released')),
        timeline.after('bob', 'reading').then(() => useUntil(carol, 'writeLock', 'carol', 'writing')),
        timeline.after('carol', 'waiting').then(() => useUntil(dave, 'readLock', 'dave', 'reading')),
        timeline.after('dave', 'released'),
      ]);
    },
  };
}

export function crash({ alice, bob, erin, observer }: Cast): Scene {
  const report = (zk: Client) => new ReentrantLock(zk, '/report');
  return {
    primitive: 'ReentrantLock',
    plot: 'the holder crashes, and the lock passes on',
    names: ['erin', 'alice', 'bob'],
    snapshots$: report(observer).state$.pipe(map(byName())),
    async play(timeline) {
      const tokens = [`erin ${await erin.lock('/report')}`];
      const takeTurn = (zk: Client) =>
        report(zk).withLock(async (hold) => {
          tokens.push(`${zk.name} ${hold.fencingToken}`);
          await timeline.after(zk.name, 'holding');
        });
      await Promise.all([
        timeline.after('erin', 'holding').then(() => takeTurn(alice)),
        timeline.after('alice', 'waiting').then(() => takeTurn(bob)),
        timeline.after('bob', 'waiting').then(() => {
          // The one thing that the observer cannot see: to the ensemble, a dead client is just a silent one.
          timeline.mark('erin', 'crashed');
          timeline.notes.push(`${erin.crash()}; the lock is hers until her session expires.`);
        }),
        timeline.after('bob', 'released'),
      ]);
      timeline.notes.push(`Fencing tokens only rise: ${tokens.join(', ')}.`);
    },
  };
}
