import { once } from 'node:events';
import { expect, test } from 'vitest';
import { ClosedError, LeaderElection, TimeoutError, type Hold } from 'zookeeper-concurrent';
import { gate, track, untilInLine } from '../support/waiting.js';
import { duringCut, record, upTo } from '../support/recording.js';
import { onBothEnsembles, RealWorld, SHORT_SESSION, until } from '../support/world.js';
import { start } from './fixtures.js';

const untilDeposed = ({ signal }: Hold) => once(signal, 'abort');

onBothEnsembles((world) => {
  test('one leads at a time, with a rising token, and each gets its own result', async () => {
    const path = world.path();
    const elections = (await world.clients(3)).map((zk) => new LeaderElection(zk, path));
    const tokens: bigint[] = [];
    let leading = 0;
    const terms = upTo(9).map((i) =>
      elections[i % 3]!.lead(async ({ fencingToken }) => {
        tokens.push(fencingToken);
        const seen = [++leading, await elections[0]!.getLeader()];
        leading--;
        return seen;
      }),
    );
    expect(await Promise.all(terms)).toEqual(upTo(9).map((i) => [1, `c${i % 3}`]));
    expect(tokens.slice(1).every((token, i) => token > tokens[i]!)).toBe(true);
    await expect(elections[0]!.lead(() => Promise.reject(new Error('failed')))).rejects.toThrow('failed');
    expect(await elections[0]!.getLeader()).toBeNull();
  });

  test('a leader that is cut off is told before its successor starts, and stands again', async () => {
    const [doomed, rival] = await Promise.all([world.connect(SHORT_SESSION), world.connect()]);
    const path = world.path();
    const holds: Hold[] = [];
    const deposed = new LeaderElection(doomed, path).lead(async (hold) =>
      holds.push(hold) === 1 ? untilDeposed(hold) : 'a later term',
    );
    await until(() => holds.length === 1);
    world.partition(doomed);
    expect(await new LeaderElection(rival, path).lead(() => holds[0]!.signal.aborted)).toBe(true);
    world.heal(doomed);
    expect(await deposed).toBe('a later term');
  });

  test('a non-candidate follows leader$ as leaders close and step down, and a short cut changes nothing', async () => {
    const [observer, a, b] = await world.clients(3);
    const path = world.path();
    using seen = record(new LeaderElection(observer!, path).leader$);
    await seen.started();
    const first = track(new LeaderElection(a!, path, { id: 'a' }).lead(untilDeposed));
    await expect.poll(seen.latest).toBe('a');
    const done = gate();
    const second = new LeaderElection(b!, path, { id: 'b' }).lead(() => done.opened);
    await untilInLine(observer, path, 2);
    await duringCut(world, a!);
    expect(await new LeaderElection(observer!, path).getLeader()).toBe('a');
    await a!.close();
    expect(await first.outcome).toBeInstanceOf(ClosedError);
    await expect.poll(seen.latest).toBe('b');
    done.open();
    await second;
    await expect.poll(() => seen.values).toEqual([null, 'a', 'b', null]);
  });

  test('a signal withdraws a leader and a waiting candidate, and a timeout ends the wait', async () => {
    const zk = await world.connect();
    const path = world.path();
    const election = new LeaderElection(zk, path);
    const withdraw = new AbortController();
    const calls = upTo(2).map(() => track(election.lead(untilDeposed, { signal: withdraw.signal })));
    await untilInLine(zk, path, 2);
    await expect(election.lead(untilDeposed, { timeout: 20 })).rejects.toBeInstanceOf(TimeoutError);
    withdraw.abort('enough');
    expect(await Promise.all(calls.map(({ outcome }) => outcome))).toEqual(['enough', 'enough']);
  });

  if (!(world instanceof RealWorld)) return;

  test('when the leader is killed, another takes over with a higher token', async () => {
    const path = world.path();
    const leader = start('stuck-leader', world.server.connectString, path);
    await until(() => leader.lines.length > 0, 50_000);
    const token = new LeaderElection(await world.connect(), path).lead((hold) => hold.fencingToken);
    leader.kill();
    expect(await token).toBeGreaterThan(BigInt(leader.lines[0]!));
  });
});
