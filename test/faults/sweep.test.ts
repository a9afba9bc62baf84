/**
 * Plays each scenario again and again, with one client's link cut just before, or just after, its first
 * request, then its second, and so on until it makes no more.
 */
import { afterAll, expect, test } from 'vitest';
import { connect, type Client } from 'zookeeper-concurrent';
import type { SeenRequest } from '../support/proxy.js';
import { useRealWorld } from '../support/world.js';
import { repeat } from './calls.js';
import { SCENARIOS } from './scenarios/index.js';
import type { Scenario } from './scenarios/stage.js';

const world = useRealWorld();

const PLACES_AT_ONCE = 8;
const STUCK_MS = 30_000;
const NAMES = ['a', 'b'];
const FAULTS = ['cutBefore', 'dropReply'] as const;

interface Cut {
  readonly victim: string;
  readonly fault: (typeof FAULTS)[number];
  readonly nth: number;
}

/** The clients whose links stay up: the observer, and one to play each part that is not the victim's. */
type Bystanders = Record<string, Client>;

const describe = ({ op, path, steps }: SeenRequest) =>
  [op, path, ...steps.map((step) => `${step.op} ${step.path}`)].join(' ');

/** Gives the trap, which the clean-up that follows the scenario may yet spring. */
async function play(scenario: Scenario, path: string, bystanders: Bystanders, { victim, fault, nth }: Cut) {
  const client = await world.connect({ name: victim });
  const proxy = world.proxyOf(client);
  const trap = proxy[fault]((request) => !request.upkeep, nth);
  const { a, b, observer }: Bystanders = { ...bystanders, [victim]: client };
  let timer: NodeJS.Timeout | undefined;
  try {
    await Promise.race([
      scenario({ path, observer: observer!, each: (make) => [make(a!), make(b!), make(observer!)] }),
      new Promise((_, reject) => (timer = setTimeout(reject, STUCK_MS, new Error('it is stuck')))),
    ]);
  } catch (cause) {
    const request = trap.sprung ? describe(proxy.operations[nth - 1]!) : 'not reached';
    throw new Error(`${fault} at request ${nth} of ${victim} (${request})`, { cause });
  } finally {
    clearTimeout(timer);
  }
  return trap;
}

let totalCuts = 0;
afterAll(() => console.info(`The sweep cut ${totalCuts} links.`));

test.each(Object.entries(SCENARIOS))(
  '%s ends the same way wherever the link is cut',
  { timeout: 180_000 },
  async (_name, scenario) => {
    const open = (name: string) => connect(world.server.connectString, { name, sessionTimeout: 60_000 });
    await using a = await open('a');
    await using b = await open('b');
    await using observer = await open('observer');
    const root = world.path();
    let cuts = 0;
    for (const victim of NAMES) {
      for (let first = 1, hasMore = true; hasMore; first += PLACES_AT_ONCE) {
        const traps = await repeat(PLACES_AT_ONCE * FAULTS.length, (i) => {
          const cut = { victim, fault: FAULTS[i % 2]!, nth: first + Math.floor(i / 2) };
          return play(scenario, `${root}/${victim}-${cut.fault}-${cut.nth}`, { a, b, observer }, cut);
        });
        // No node and no watch may be left while the victims' sessions still live.
        await world.finishTest();
        cuts += traps.filter(({ sprung }) => sprung).length;
        hasMore = traps.slice(-FAULTS.length).some(({ sprung }) => sprung);
      }
    }
    totalCuts += cuts;
    expect(cuts).toBeGreaterThan(10);
  },
);

test('the scenarios leave no node behind', async () => {
  const zk = await world.connect();
  await expect.poll(() => zk.getChildren('/')).toEqual(['zookeeper']);
});
