/** A process that runs every workload until told to stop. Arguments: servers, name, history file, seed. */
import { once } from 'node:events';
import { openSync, writeSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { connect } from 'zookeeper-concurrent';
import { Actor, Interruption } from '../history/actor.js';
import { Dice } from '../../src/testing/explore/dice.js';
import { WORKLOADS } from '../history/workloads.js';
import { useExecutors } from './executors.js';
import { chaosSetting, SESSION_TIMEOUT_MS } from './setting.js';

const TASKS_PER_WORKLOAD = 2;

const [servers, name, file, seed] = process.argv.slice(2) as [string, string, string, string];
const orphaned = () => process.exit(2);
process.on('disconnect', orphaned);
let orders = 0;
process.on('message', () => orders++);

/** Says that a phase is over, and waits for the order to begin the next. */
async function finishPhase(phase: number): Promise<void> {
  process.send!(phase);
  while (orders < phase) await once(process, 'message');
}

const dice = new Dice(Number(seed));
const history = openSync(file, 'a');
// Written before the next step is taken, so that a kill loses nothing.
const setting = chaosSetting((entry) => writeSync(history, `${JSON.stringify(entry)}\n`));
const client = await connect(servers, { name, sessionTimeout: SESSION_TIMEOUT_MS, connectTimeout: 120_000 });
const actor = new Actor(name, client, setting, Number(seed) % 2 === 0);

let working = true;
const aborts = setInterval(() => actor.abortOne(dice), 150);
const tasks = Object.values(WORKLOADS).flatMap((workload) =>
  Array.from({ length: TASKS_PER_WORKLOAD }, async () => {
    while (working) {
      await workload(actor, dice);
      await sleep(dice.pick([0, 20, 200, 600]));
    }
  }),
);
const stop = new AbortController();
tasks.push(useExecutors(actor, dice, stop.signal));
await finishPhase(1);

working = false;
stop.abort(new Interruption('stopped'));
clearInterval(aborts);
await Promise.all(tasks);
await finishPhase(2);

await actor.vigilsEnded();
await finishPhase(3);

// With the client closed, nothing may keep the process alive.
await client.close();
process.off('disconnect', orphaned).disconnect();
