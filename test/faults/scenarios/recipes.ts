import { firstValueFrom, take, toArray } from 'rxjs';
import { expect } from 'vitest';
import { Group, LeaderElection, Topic } from 'zookeeper-concurrent';
import { lineAt, untilInLine } from '../../support/waiting.js';
import { started } from '../calls.js';
import { type Scenario } from './stage.js';

export const recipes: Record<string, Scenario> = {
  async 'an election'({ path, observer, each }) {
    const [a, b] = each((zk) => new LeaderElection(zk, path));
    const terms: string[] = [];
    const successor = await a.lead(async () => {
      const standing = started(b.lead(async () => terms.push(`b, as ${await b.getLeader()}`)));
      await untilInLine(observer, path, 2);
      terms.push(`a, as ${await firstValueFrom(b.leader$)}`);
      return standing;
    });
    await successor.result;
    expect(terms).toEqual(['a, as a', 'b, as b']);
  },

  async 'a group'({ path, observer, each }) {
    const [a, b] = each((zk) => new Group<number>(zk, path));
    const complete = started(b.awaitSize(2));
    const memberships = [await a.join('a', 1), await b.join('b', 2)];
    expect(await complete.result).toEqual([
      { id: 'a', data: 1 },
      { id: 'b', data: 2 },
    ]);
    expect(await lineAt(observer, path)).toHaveLength(2);
    for (const membership of memberships) await membership.leave();
    await untilInLine(observer, path, 0);
    expect(await a.getMembers()).toEqual([]);
  },

  async 'a topic'({ path, each }) {
    const [a, b] = each((zk) => new Topic<string>(zk, path, { retain: 4 }));
    await a.publish('too early');
    const heard = started(firstValueFrom(b.messages$.pipe(take(4), toArray())));
    await b.ready();
    await a.publish('first');
    await Promise.all([a.publish('both'), b.publish('both')]);
    await a.publish('last');
    expect(await heard.result).toEqual(['first', 'both', 'both', 'last']);
    await a.destroy();
  },
};
