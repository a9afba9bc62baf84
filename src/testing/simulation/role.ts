/** How a server deals with the leader: at first hand, or over a connection of its own. */
import { noop, type Undo } from '../../core/undo.js';
import { Lane } from './lane.js';
import type { Leader } from './leader.js';
import type { Surroundings } from './surroundings.js';

type Step = () => void;

export interface Role {
  readonly leader: Leader;
  /** Takes a step at the leader. */
  ask(step: Step): void;
  /** Takes a step back at this server. */
  tell(step: Step): void;
  /** Like `tell`, in order with the transactions that this server applies. */
  apply(step: Step): void;
  /** Notes that a session has been heard of. Gives false if the session is known to be over. */
  touch(sessionId: bigint): boolean;
  stop(): void;
}

const atOnce = (step: Step): void => step();

export function leading(leader: Leader): Role {
  return {
    leader,
    ask: atOnce,
    tell: atOnce,
    apply: atOnce,
    touch: (sessionId) => leader.touch(sessionId),
    stop: () => leader.stop(),
  };
}

/**
 * A write that a follower forwards does not count as a sign of its session's life. The leader pings every half tick,
 * and only the answer tells it who has been heard of. Pings that would bring no news are left out.
 */
export class Following implements Role {
  readonly leader: Leader;
  readonly toLeader: Lane<Step>;
  readonly fromLeader: Lane<Step>;
  /** What it has been told is committed, and has yet to apply. */
  readonly commits: Lane<Step>;
  readonly #surroundings: Surroundings;
  #touched = new Set<bigint>();
  #stopTimer: Undo = noop;

  constructor(surroundings: Surroundings, leader: Leader) {
    const { clock } = surroundings;
    const lane = (): Lane<Step> => new Lane(clock, { clock, receive: atOnce });
    this.#surroundings = surroundings;
    this.leader = leader;
    this.toLeader = lane();
    this.fromLeader = lane();
    this.commits = lane();
  }

  ask(step: Step): void {
    this.toLeader.pass(step, this.#surroundings.peerLatencyMs());
  }

  tell(step: Step): void {
    this.fromLeader.pass(step, 0);
  }

  apply(step: Step): void {
    this.tell(() => this.commits.pass(step, this.#surroundings.peerLatencyMs()));
  }

  touch(sessionId: bigint): boolean {
    if (this.#touched.size === 0) {
      const { clock, tickMs } = this.#surroundings;
      const untilPingMs = tickMs / 2 - (clock.now() % (tickMs / 2));
      this.#stopTimer = clock.exactlyAfter(untilPingMs, () => this.tell(() => this.#answerPing()));
    }
    this.#touched.add(sessionId);
    return true;
  }

  stop(): void {
    this.#stopTimer();
    for (const lane of [this.toLeader, this.fromLeader, this.commits]) lane.setBlocked(true);
  }

  #answerPing(): void {
    const touched = this.#touched;
    this.#touched = new Set();
    this.ask(() => {
      for (const sessionId of touched) this.leader.touch(sessionId);
    });
  }
}
