/** What each kind of fault does. */
import type { Write } from '../../src/core/connection.js';
import type { VirtualTime } from '../../src/testing/explore/virtual-time.js';
import type { SimulatedEnsemble, Transit } from '../../src/testing/simulation/ensemble.js';
import type { Actor } from '../history/actor.js';
import type { Fleet } from './fleet.js';
import { SESSION_TIMEOUT_MS, type FaultKind } from './scenario.js';

export interface Blow {
  readonly time: VirtualTime;
  readonly ensemble: SimulatedEnsemble;
  readonly fleet: Fleet;
  readonly transit: Transit;
  /** A client that is still connecting, or has been closed, can only lose its link. */
  readonly actor: Actor | undefined;
  readonly lengthMs: number;
}

type Effect = (blow: Blow) => void;

/** An episode tells a story that a refusal would end, so only the workloads meet one. */
const EPISODE_PATH = /^\/\w+-\d/;

const onClient =
  (effect: (blow: Blow, actor: Actor) => void): Effect =>
  (blow) =>
    blow.actor ? effect(blow, blow.actor) : blow.transit.cut();

/** It falls somewhere among the continuations that the message sets off. */
const amidContinuations = (effect: (blow: Blow, actor: Actor) => void) =>
  onClient((blow, actor) => afterMicrotasks(blow.time.dice.between(0, 30), () => effect(blow, actor)));

const refusing =
  (code: 'QUOTA_EXCEEDED' | 'NO_AUTH', applies: (write: Write) => boolean): Effect =>
  ({ ensemble, fleet, lengthMs }) => {
    fleet.refusals.add(code);
    ensemble.refuse(
      (write) => (applies(write) && !EPISODE_PATH.test(write.path) ? code : undefined),
      lengthMs,
    );
  };

function partWith(server: number, { ensemble, fleet, actor, lengthMs }: Blow): void {
  ensemble.isolate(server, lengthMs);
  if (actor) fleet.cutOff(actor, server, lengthMs);
}

/** The message arrives, and then its link breaks. */
function cutBehind({ time, transit }: Blow): void {
  time.exactlyAfter(0, () => transit.cut());
}

export const EFFECTS: Record<FaultKind, Effect> = {
  cut: ({ transit }) => transit.cut(),
  delay: ({ transit, lengthMs }) => transit.delay(lengthMs),
  silence: onClient(({ fleet, transit, lengthMs }, actor) => {
    fleet.cutOff(actor, 'silence', lengthMs);
    transit.delay(1);
  }),
  partition: onClient(({ fleet, lengthMs }, actor) => fleet.cutOff(actor, 'partition', lengthMs)),
  expire: amidContinuations(({ fleet }, actor) => fleet.expire(actor)),
  abort: amidContinuations(({ time }, actor) => actor.abortOne(time.dice)),
  close: amidContinuations(({ fleet }, actor) => fleet.end(actor, 'close')),
  crash: amidContinuations(({ fleet }, actor) => fleet.end(actor, 'crash')),
  pause: onClient(({ fleet, time, transit, lengthMs }, actor) => {
    fleet.pause(actor, lengthMs);
    // It may not have read this message yet.
    if (transit.direction === 'toClient' && time.dice.chance(0.5)) transit.delay(1);
  }),

  election: (blow) => blow.time.exactlyAfter(0, () => blow.ensemble.elect(blow.lengthMs)),
  isolation: ({ ensemble, transit, lengthMs }) => ensemble.isolate(transit.server, lengthMs),
  /** The client and its server are cut off from everyone else. */
  split: (blow) => partWith(blow.transit.server, blow),
  /** The client and the leader are. */
  deposal: (blow) => partWith(blow.ensemble.leader, blow),
  /** Its server hears nothing from the leader until a heartbeat has passed, and then the leader nothing from it. */
  flapping({ ensemble, fleet, time, transit, actor, lengthMs }) {
    const deafMs = SESSION_TIMEOUT_MS * (0.25 + 0.2 * time.random());
    ensemble.deafen(transit.server, deafMs);
    time.exactlyAfter(deafMs - 1, () => ensemble.holdForwards(transit.server, lengthMs - deafMs));
    if (actor) fleet.cutOff(actor, transit.server, lengthMs);
  },
  lag: ({ ensemble, transit, lengthMs }) => ensemble.lag(transit.server, lengthMs),
  lateCommit(blow) {
    blow.ensemble.holdCommits(blow.lengthMs);
    cutBehind(blow);
  },
  lateForward(blow) {
    blow.ensemble.holdForwards(blow.transit.server, blow.lengthMs);
    cutBehind(blow);
  },
  throttling: ({ ensemble, transit, lengthMs }) => ensemble.throttle(transit.server, lengthMs),
  quota: refusing('QUOTA_EXCEEDED', ({ op }) => op === 'create'),
  acl: refusing('NO_AUTH', ({ op }) => op !== 'check'),
};

function afterMicrotasks(count: number, callback: () => void): void {
  if (count === 0) callback();
  else queueMicrotask(() => afterMicrotasks(count - 1, callback));
}
