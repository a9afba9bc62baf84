/** Counts the messages as they arrive, and strikes where the scenario says. */
import type { Request } from '../../src/core/connection.js';
import type { Message, Transit } from '../../src/testing/simulation/ensemble.js';
import type { Fault, Scenario } from './scenario.js';

function isWrite(message: Message): boolean {
  if (!('request' in message)) return false;
  const { request } = message;
  return request.op === 'multi'
    ? request.writes.some(({ op }) => op !== 'check')
    : ['create', 'delete', 'setData'].includes(request.op);
}

/** An idle client's heartbeat is a sync too, and does not count. */
function isHeartbeat(message: Message, isForHolder: boolean): boolean {
  if (!('request' in message)) return false;
  const { request } = message;
  return request.op === 'sync'
    ? isForHolder && request.path === '/'
    : request.op === 'multi' && !isWrite(message);
}

function isAwaited({ on }: Fault, message: Message, isForHolder: boolean): boolean {
  if (on === 'anything') return true;
  return on === 'write'
    ? isWrite(message)
    : isForHolder && message.kind === 'reply' && message.request.op === on;
}

/** Faults that strike one after another. */
class Series {
  readonly #faults: Fault[];
  #passed = 0;

  constructor(faults: readonly Fault[] = []) {
    this.#faults = [...faults];
  }

  faultFor(message: Message, isForHolder: boolean): Fault | undefined {
    const [fault] = this.#faults;
    if (!fault || this.#passed++ < fault.after) return undefined;
    if (!isAwaited(fault, message, isForHolder)) return undefined;
    this.#passed = 0;
    return this.#faults.shift();
  }
}

export class Scheduler {
  /** When each request left its client. */
  readonly sentAtMs = new WeakMap<Request, number>();
  #anywhere = new Series();
  #onHeartbeats = new Series();

  constructor(
    private readonly scenario: Scenario,
    private readonly isHolding: (endpoint: number) => boolean,
    private readonly strike: (fault: Fault, transit: Transit) => void,
  ) {}

  startFaults(): void {
    this.#anywhere = new Series(this.scenario.faults);
    this.#onHeartbeats = new Series(this.scenario.heartbeatFaults);
  }

  stopFaults(): void {
    this.#anywhere = this.#onHeartbeats = new Series();
  }

  readonly intercept = (transit: Transit): void => {
    const { message } = transit;
    if (message.kind === 'request' && isWrite(message)) this.sentAtMs.set(message.request, transit.sentAtMs);
    const isForHolder = transit.direction === 'toClient' && this.isHolding(transit.endpoint);
    const fault =
      (isHeartbeat(message, isForHolder) && this.#onHeartbeats.faultFor(message, isForHolder)) ||
      this.#anywhere.faultFor(message, isForHolder);
    if (fault) this.strike(fault, transit);
  };
}
