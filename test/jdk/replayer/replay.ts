/** Plays one plan against the library, and compares every step with it. */
import { AsyncLocalStorage } from 'node:async_hooks';
import { randomUUID } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { Task, type Client, type ConnectOptions } from 'zookeeper-concurrent';
import { Actor } from './actor.js';
import type { Plan, PlannedStep } from './plan.js';
import { Rest } from './rest.js';
import { actorsOf, type Outcome, type Staging } from './scenario.js';
import { subjectOf, type Subject } from './subjects.js';
import { SHARED_CLIENT, translate } from './translation.js';

export type Connect = (options: ConnectOptions) => Promise<Client>;

/** What one step did: the outcome of its own call and of those it ended, by actor. */
interface Effects {
  readonly outcomes: Record<string, Outcome>;
  readonly actionRanBy: string[];
}

/** Only a step that disagrees runs into this. */
const PATIENCE_MS = 20_000;

const caller = new AsyncLocalStorage<string>();

/** Gives the first disagreement, or `undefined` if there is none. */
export async function replay(plan: Plan, staging: Staging, connect: Connect): Promise<string | undefined> {
  const { scenario } = plan;
  const names = staging.shared || scenario.constructorThrew ? [SHARED_CLIENT] : actorsOf(scenario);
  const clients = await Promise.all(names.map((name) => connect({ name, sessionTimeout: 60_000 })));
  try {
    const disagreement = await new Replay(staging, clients).play(plan);
    return disagreement && `${scenario.name}, ${disagreement}`;
  } finally {
    await Promise.all(clients.map((client) => client.close()));
  }
}

function compare(where: string, wanted: unknown, got: unknown): string | undefined {
  if (isDeepStrictEqual(wanted, got)) return undefined;
  return `${where}: wanted ${JSON.stringify(wanted)}, got ${JSON.stringify(got)}`;
}

class Replay {
  readonly #actors = new Map<string, Actor>();
  readonly #actionRanBy: string[] = [];
  readonly #rest: Rest;

  constructor(
    private readonly staging: Staging,
    private readonly clients: readonly Client[],
  ) {
    this.#rest = new Rest(clients);
  }

  async play({ scenario, args, steps }: Plan): Promise<string | undefined> {
    const { clients, staging } = this;
    const path = `/jdk/${randomUUID()}`;
    const onAction = () => void this.#actionRanBy.push(caller.getStore()!);
    const fleet = { objects: [], taskOf: (name: string) => this.#actors.get(name)?.task ?? new Task(name) };
    let subjects: Subject[] = [];
    let threw: string | undefined;
    try {
      subjects = clients.map((client) =>
        subjectOf({ ...scenario, args }, { client, path, leased: staging.leased, fleet, onAction }),
      );
    } catch (error) {
      threw = (error as Error).name;
    }
    if (threw || scenario.constructorThrew) {
      return compare('constructor', translate({ threw: scenario.constructorThrew }), {
        threw,
      });
    }
    for (const [index, name] of actorsOf(scenario).entries()) {
      const own = staging.shared ? 0 : index;
      this.#actors.set(name, new Actor(name, clients[own]!, subjects[own]!));
    }
    for (const step of steps) {
      const disagreement = await this.#step(step);
      if (disagreement) return `step ${step.number} (${step.actor} ${step.op}): ${disagreement}`;
    }
    return undefined;
  }

  async #step(step: PlannedStep): Promise<string | undefined> {
    const actor = this.#actors.get(step.actor)!;
    if (step.op === 'interrupt') actor.interrupt();
    else caller.run(step.actor, () => actor.start(step));
    const wanted = this.#wanted(step);

    const patience = AbortSignal.timeout(PATIENCE_MS);
    const ending = Object.keys(wanted.outcomes).map((name) => this.#actors.get(name)!.call!.settled);
    await settledOrAborted(ending, patience);
    // A call counts as blocked once the ensemble shows it in the queue. This also sits out a condition wait's timeout.
    const { queued } = actor.subject;
    if (queued && step.expect.blocked) {
      for (let now; !actor.call!.outcome && (now = await queued()) !== step.queued;) {
        if (patience.aborted) return compare('queue length', step.queued, now);
      }
    }
    const waiting = [...this.#actors.values()].filter(({ call }) => call && !call.outcome);
    await this.#rest.reached(waiting.map(({ client }) => client));
    return compare('effects', wanted, this.#collect());
  }

  #wanted({ actor, op, expect, completes, actionRanBy }: PlannedStep): Effects {
    const ended = { ...completes, ...(op !== 'interrupt' && !expect.blocked && { [actor]: expect }) };
    const outcomes = Object.entries(ended).map(([name, outcome]) => [name, translate(outcome)]);
    return { outcomes: Object.fromEntries(outcomes), actionRanBy: actionRanBy ? [actionRanBy] : [] };
  }

  #collect(): Effects {
    const outcomes: Effects['outcomes'] = {};
    for (const [name, actor] of this.#actors) {
      if (!actor.call?.outcome) continue;
      outcomes[name] = actor.call.outcome;
      actor.call = undefined;
    }
    return { outcomes, actionRanBy: this.#actionRanBy.splice(0) };
  }
}

function settledOrAborted(calls: Promise<void>[], signal: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    const done = () => {
      signal.removeEventListener('abort', done);
      resolve();
    };
    signal.addEventListener('abort', done);
    void Promise.all(calls).then(done);
  });
}
