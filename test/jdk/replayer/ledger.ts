import { isLastingWait, permitsOf, type Outcome, type Step } from './scenario.js';

/** Who holds and who waits on the JDK, worked out from the recording alone and never from the library. */
export class Ledger {
  readonly #blocked = new Map<string, Step>();
  /** The calls that wait for a signal, oldest first. */
  #unsignalled: Step[] = [];
  readonly #reads = new Map<string, number>();
  readonly #permits = new Map<string, number>();

  /** How many are blocked, other than waiting for a signal. */
  get queued(): number {
    return this.#blocked.size - this.#unsignalled.length;
  }

  reads(actor: string): number {
    return this.#reads.get(actor) ?? 0;
  }

  permits(actor: string): number {
    return this.#permits.get(actor) ?? 0;
  }

  record(step: Step): void {
    if (step.op === 'interrupt') {
      const call = this.#blocked.get(step.actor)!;
      if (!call.op.endsWith('Uninterruptibly')) this.#wake([call]);
    } else if (step.expect.blocked) {
      this.#blocked.set(step.actor, step);
      if (isLastingWait(step)) this.#unsignalled.push(step);
    } else this.#finish(step, step.expect);

    for (const [actor, outcome] of Object.entries(step.completes ?? {})) {
      this.#finish(this.#blocked.get(actor)!, outcome);
      this.#blocked.delete(actor);
    }
  }

  #finish(call: Step, { threw, returned }: Outcome): void {
    if (threw || returned === false) return;
    const { actor, op, args } = call;
    const [side, method] = op.split('.');
    const addPermits = (n: number) => this.#permits.set(actor, Math.max(0, this.permits(actor) + n));
    if (/^(acquire|tryAcquire)/.test(op)) addPermits(permitsOf(call));
    else if (op === 'release') addPermits(-permitsOf(call));
    else if (op === 'drainPermits') addPermits(Math.max(0, returned as number));
    else if (op.startsWith('condition.signal')) {
      const waiters = this.#unsignalled.filter((waiter) => waiter.args![0] === args![0]);
      this.#wake(method === 'signal' ? waiters.slice(0, 1) : waiters);
    } else if (side === 'readLock' && /^(lock|tryLock|unlock)/.test(method!)) {
      this.#reads.set(actor, this.reads(actor) + (method === 'unlock' ? -1 : 1));
    }
  }

  #wake(calls: Step[]): void {
    this.#unsignalled = this.#unsignalled.filter((call) => !calls.includes(call));
  }
}
