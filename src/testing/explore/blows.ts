/** What each fault does. */
import type { SimulatedEnsemble } from '../simulation/ensemble.js';
import type { Dice } from './dice.js';
import type { Fault } from './fault.js';
import type { SimulatedProcess } from './simulated-process.js';
import type { VirtualTime } from './virtual-time.js';

export interface Target {
  readonly time: VirtualTime;
  readonly ensemble: SimulatedEnsemble;
  readonly victim: SimulatedProcess;
  /** The index of the server that the victim last talked to. */
  readonly server: number;
  /** Call it before the blow, so that the trace has the cause ahead of its effects. */
  readonly announce: (who: string, what: string, lengthMs?: number) => void;
}

const SERVERS = 'servers';
const MOST_DRIFT = 0.1;

/** Some pass unnoticed, some cost the lease, and some the session. */
function someLength(dice: Dice, { runtime }: SimulatedProcess): number {
  const [least, most] = dice.pick([
    [0, 0.02],
    [0, 1],
    [1, 2],
    [1, 2],
  ] as const);
  return Math.ceil((least + dice.next() * (most - least)) * runtime.session.timeoutMs);
}

/** The servers get over their troubles well within a session timeout. */
function shortLength(dice: Dice, { runtime }: SimulatedProcess): number {
  return Math.ceil((dice.next() ** 3 * runtime.session.timeoutMs) / 2);
}

export const BLOWS: Readonly<Record<Fault, (target: Target) => void>> = {
  cut({ victim, announce }) {
    announce(victim.name, 'its link is cut');
    victim.endpoint.cut();
  },

  expire({ victim, announce }) {
    announce(victim.name, 'its session expires');
    // A real expiry comes after the lease has run out.
    victim.runtime.session.lease.lapse('the session expired');
    victim.endpoint.expire();
  },

  partition({ time, victim, announce }) {
    const lengthMs = someLength(time.dice, victim);
    announce(victim.name, `it is cut off from the servers for ${lengthMs} ms`, lengthMs);
    victim.endpoint[time.dice.pick(['partition', 'silence'] as const)]();
    time.exactlyAfter(lengthMs, () => victim.crashed.cancelled || victim.endpoint.heal());
  },

  pause({ time, victim, announce }) {
    const lengthMs = someLength(time.dice, victim);
    announce(victim.name, `its process is paused for ${lengthMs} ms`, lengthMs);
    victim.pause(lengthMs);
  },

  crash({ victim, announce }) {
    announce(victim.name, 'its process crashes', victim.runtime.session.timeoutMs);
    victim.crash();
  },

  drift({ time, victim, announce }) {
    const drift = MOST_DRIFT * (1 - time.random() ** 2);
    const isFast = time.dice.chance(0.5);
    announce(
      victim.name,
      `its clock runs ${(100 * drift).toFixed(1)}% ${isFast ? 'fast' : 'slow'} from now on`,
    );
    victim.setRate(isFast ? 1 + drift : 1 - drift);
  },

  throttle({ time, ensemble, victim, server, announce }) {
    const lengthMs = shortLength(time.dice, victim);
    announce(SERVERS, `server ${server + 1} throttles requests for ${lengthMs} ms`, lengthMs);
    ensemble.throttle(server, lengthMs);
  },

  refuse({ time, ensemble, victim, announce }) {
    const lengthMs = shortLength(time.dice, victim);
    announce(SERVERS, `a quota is full for ${lengthMs} ms`, lengthMs);
    ensemble.refuse(
      ({ op }) => (op === 'create' || op === 'setData' ? 'QUOTA_EXCEEDED' : undefined),
      lengthMs,
    );
  },

  lag({ time, ensemble, victim, server, announce }) {
    const lengthMs = shortLength(time.dice, victim);
    if (server === ensemble.leader) {
      announce(SERVERS, `no write commits for ${lengthMs} ms`, lengthMs);
      ensemble.holdCommits(lengthMs);
    } else if (time.dice.chance(0.7)) {
      announce(SERVERS, `the server of ${victim.name} falls behind for ${lengthMs} ms`, lengthMs);
      ensemble.lag(server, lengthMs);
    } else {
      announce(SERVERS, `the server of ${victim.name} passes on no write for ${lengthMs} ms`, lengthMs);
      ensemble.holdForwards(server, lengthMs);
    }
  },

  election({ time, ensemble, victim, server, announce }) {
    if (time.dice.chance(0.5)) {
      const lengthMs = shortLength(time.dice, victim);
      announce(SERVERS, `the leader dies, and the election takes ${lengthMs} ms`, lengthMs);
      ensemble.elect(lengthMs);
    } else {
      const lengthMs = someLength(time.dice, victim);
      const which = `the server of ${victim.name}, ${server === ensemble.leader ? 'the leader' : 'a follower'},`;
      announce(SERVERS, `${which} is cut off from the others for ${lengthMs} ms`, lengthMs);
      ensemble.isolate(server, lengthMs);
    }
  },
};

export const FAULTS = Object.keys(BLOWS) as readonly Fault[];

/** Without these there is one server, so that a read is stale only where a fault asks for that. */
export function serversFor(faults: readonly Fault[]): 1 | 3 {
  return faults.includes('lag') || faults.includes('election') ? 3 : 1;
}
