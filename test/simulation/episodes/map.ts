/** Stories of a map: no write is lost or made twice, and one run of a function gives everyone their value. */
import { firstValueFrom } from 'rxjs';
import { ConcurrentMap } from 'zookeeper-concurrent';
import { Interruption, type Actor, type Call } from '../../history/actor.js';
import type { Dice } from '../../../src/testing/explore/dice.js';
import type { Outcome } from '../../history/history.js';
import { neighboursOf } from '../../support/map-neighbours.js';
import type { Stage } from '../stage.js';

const [NEIGHBOUR] = neighboursOf('k', 1);

const callsOn =
  ({ path }: Stage) =>
  (actor: Actor, what: string, body: (call: Call) => Promise<unknown>) =>
    actor.call(path, { op: 'other', what }, body);

/** Tokens are added to one key's list, and the list is taken away again and again, as is a key beside it. */
export async function mapTokens(stage: Stage, dice: Dice): Promise<void> {
  const call = callsOn(stage);
  const mapOf = (actor: Actor) => new ConcurrentMap<string[]>(actor.client, stage.path);
  const added = new Map<string, Outcome>();
  const taken: string[] = [];
  /** The removals that have yet to say what they took, if they ever do. */
  let unanswered = 0;
  const sure = () => [...added.keys()].filter((token) => added.get(token) === 'ok');

  const add = async (actor: Actor, map: ConcurrentMap<string[]>) => {
    const token = actor.uniqueId();
    added.set(token, 'unknown');
    const merge = () => map.merge('k', [token], (present, own) => [...present, ...own]);
    added.set(token, await call(actor, 'merge', merge));
  };
  const take = async (actor: Actor, map: ConcurrentMap<string[]>) => {
    unanswered++;
    const outcome = await call(actor, 'remove', async () => {
      const list = (await map.remove('k')) ?? [];
      taken.push(...list);
      return list;
    });
    if (outcome !== 'unknown') unanswered--;
  };
  const churn = (actor: Actor, map: ConcurrentMap<string[]>) =>
    call(actor, 'compute', () => map.compute(NEIGHBOUR, (_, present) => (present ? undefined : [])));
  const look = (actor: Actor, read: () => Promise<string[] | undefined>) =>
    call(actor, 'look', async () => {
      const [stored, gone] = [sure(), [...taken]];
      const list = (await read()) ?? [];
      const all = [...gone, ...list];
      const lost = stored.filter((token) => !list.includes(token) && !taken.includes(token));
      const refused = all.filter((token) => added.get(token) === 'failed');
      actor.insist(new Set(all).size === all.length, 'map', `a token is twice among ${all.join()}`);
      actor.insist(lost.length === 0 || unanswered > 0, 'map', `${lost.join()} got lost`);
      actor.insist(refused.length === 0, 'map', `${refused.join()} failed, and yet was stored`);
      return list;
    });
  const get = (actor: Actor, map: ConcurrentMap<string[]>) => look(actor, () => map.get('k'));

  const users = await stage.acquainted(mapOf, (map) => map.remove('absent'));
  await stage.several(2, 4, async () => {
    const [actor, map] = dice.pick(users);
    for (let left = dice.between(2, 8); left > 0; left--)
      await dice.pick([add, add, add, take, take, churn, churn, get])(actor, map);
  });
  const readAll = dice.pick<(map: ConcurrentMap<string[]>) => Promise<ReadonlyMap<string, string[]>>>([
    (map) => map.entries(),
    (map) => firstValueFrom(map.entries$, { defaultValue: undefined }).then((all) => all ?? map.entries()),
  ]);
  await stage.persist((actor) => look(actor, async () => (await readAll(mapOf(actor))).get('k')));
  if (dice.chance(0.3)) {
    await stage.persist((actor) => call(actor, 'clear', () => mapOf(actor).clear()));
    await stage.persist((actor) =>
      call(actor, 'get', async () => {
        const left = (await mapOf(actor).get('k'))?.filter((token) => added.get(token) === 'ok') ?? [];
        actor.insist(left.length === 0, 'map', `${left.join()} outlived clear()`);
      }),
    );
  }
  await stage.destroy(mapOf);
}

/** Callers want one absent key. Their functions may throw or outlast a session, and someone may put it meanwhile. */
export async function computeOnce(stage: Stage, dice: Dice): Promise<void> {
  const call = callsOn(stage);
  const mapOf = (actor: Actor) => new ConcurrentMap<string>(actor.client, stage.path);
  const running = new Set<AbortSignal>();
  const offered = new Map<string, Outcome>();
  const given = new Set<string>();
  const hasPut = dice.chance(0.25);
  const learn = (actor: Actor, value: string) =>
    actor.insist(given.add(value).size === 1, 'map', `callers were given ${[...given].join(' and ')}`);

  const want = async (actor: Actor, map: ConcurrentMap<string>) => {
    const own = actor.uniqueId();
    const run = async (_: string, signal: AbortSignal) => {
      const overlaps = [...running].some(({ aborted }) => !aborted);
      actor.insist(!overlaps, 'map', `${own} runs beside a function that was not told to stop`);
      actor.insist(hasPut || given.size === 0, 'map', `${own} runs although the value is there`);
      running.add(signal);
      const { longHoldChance, sessionTimeout } = actor.setting;
      await (dice.chance(longHoldChance) ? stage.world.sleep(1.5 * sessionTimeout) : stage.pause());
      running.delete(signal);
      if (dice.chance(0.3)) throw new Interruption('on purpose');
      return own;
    };
    const outcome = await call(actor, 'computeIfAbsent', async (it) => {
      const options = dice.pick([() => ({}), () => ({ signal: it.signal }), () => ({ timeout: 20 })])();
      learn(actor, await map.computeIfAbsent('k', run, options));
    });
    offered.set(own, outcome);
    return outcome;
  };
  const put = async (actor: Actor, map: ConcurrentMap<string>) => {
    await stage.pause();
    await call(actor, 'putIfAbsent', async () => learn(actor, (await map.putIfAbsent('k', 'put')) ?? 'put'));
  };

  const users = await stage.acquainted(mapOf, (map) => map.remove('absent'));
  await Promise.all([
    stage.several(2, 6, () => want(...dice.pick(users))),
    hasPut && put(...dice.pick(users)),
  ]);
  await stage.persist((actor) => want(actor, mapOf(actor)));
  const [value] = given;
  (await stage.anyone()).insist(
    offered.get(value) !== 'failed',
    'map',
    `${value} failed, and yet was stored`,
  );
  await stage.destroy(mapOf);
}
