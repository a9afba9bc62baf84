/** The simulated network: it gives each message a random latency, and strikes where the scenario says. */
import type { Request } from '../../src/core/connection.js';
import type { Message, Network, Transit } from '../../src/testing/memory/server.js';
import type { Dice } from '../history/dice.js';
import type { Fault, Scenario } from './scenario.js';
import type { VirtualTime } from './virtual-time.js';

function isWrite(message: Message): boolean {
  if (!('request' in message)) return false;
  const { request } = message;
  return request.op === 'multi'
    ? request.writes.some(({ op }) => op !== 'check')
    : ['create', 'delete', 'setData'].includes(request.op);
}

function isHeartbeat(message: Message): boolean {
  return 'request' in message && message.request.op === 'multi' && !isWrite(message);
}

/** Faults that strike one after another. */
class Series {
  readonly #faults: Fault[];
  #passed = 0;

  constructor(faults: readonly Fault[] = []) {
    this.#faults = [...faults];
  }

  faultFor(message: Message): Fault | undefined {
    const [fault] = this.#faults;
    if (!fault || this.#passed++ < fault.after || (fault.onWrite && !isWrite(message))) return undefined;
    this.#passed = 0;
    return this.#faults.shift();
  }
}

export class Scheduler implements Network {
  /** When each request left its client. */
  readonly sentAtMs = new WeakMap<Request, number>();
  #anywhere = new Series();
  #onHeartbeats = new Series();

  /** `strike` must deliver the message or cut its link. */
  constructor(
    private readonly scenario: Scenario,
    private readonly time: VirtualTime,
    private readonly dice: Dice,
    private readonly strike: (fault: Fault, transit: Transit) => void,
  ) {}

  startFaults(): void {
    this.#anywhere = new Series(this.scenario.faults);
    this.#onHeartbeats = new Series(this.scenario.heartbeatFaults);
  }

  stopFaults(): void {
    this.#anywhere = this.#onHeartbeats = new Series();
  }

  carry(transit: Transit): void {
    if (transit.message.kind === 'request') this.sentAtMs.set(transit.message.request, this.time.nowMs);
    // Cubed, so that most messages are quick and a few are overtaken by whole exchanges on other links.
    this.time.exactlyAfter(this.dice.next() ** 3 * this.scenario.maxLatencyMs, () => this.#arrive(transit));
  }

  #arrive(transit: Transit): void {
    const { message } = transit;
    const fault =
      (isHeartbeat(message) && this.#onHeartbeats.faultFor(message)) || this.#anywhere.faultFor(message);
    if (fault) this.strike(fault, transit);
    else transit.deliver();
  }
}
