/** The simulated network: it gives each message a random latency, and strikes where the scenario says. */
import type { Message, Network, Transit } from '../../src/testing/memory/server.js';
import type { Dice } from '../history/dice.js';
import type { Fault, Scenario } from './scenario.js';
import type { VirtualTime } from './virtual-time.js';

function isWrite(message: Message): boolean {
  if (!('request' in message)) return false;
  const { request } = message;
  return request.op === 'multi'
    ? request.writes.length > 0
    : ['create', 'delete', 'setData'].includes(request.op);
}

export class Scheduler implements Network {
  #faults: Fault[] = [];
  #passed = 0;

  /** `strike` must deliver the message or cut its link. */
  constructor(
    private readonly scenario: Scenario,
    private readonly time: VirtualTime,
    private readonly dice: Dice,
    private readonly strike: (fault: Fault, transit: Transit) => void,
  ) {}

  startFaults(): void {
    this.#faults = [...this.scenario.faults];
  }

  stopFaults(): void {
    this.#faults = [];
  }

  carry(transit: Transit): void {
    // Cubed, so that most messages are quick and a few are overtaken by whole exchanges on other links.
    this.time.after(this.dice.next() ** 3 * this.scenario.maxLatencyMs, () => this.#arrive(transit));
  }

  #arrive(transit: Transit): void {
    const [fault] = this.#faults;
    if (!fault || this.#passed++ < fault.after || (fault.onWrite && !isWrite(transit.message)))
      return transit.deliver();
    this.#faults.shift();
    this.#passed = 0;
    this.strike(fault, transit);
  }
}
