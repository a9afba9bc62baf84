/** One client at work: its primitives, and the recording of what it does with them. */
import { AsyncLocalStorage } from 'node:async_hooks';
import {
  AtomicLong,
  BlockingQueue,
  BrokenBarrierError,
  ClosedError,
  ConnectionError,
  CountDownLatch,
  DestroyedError,
  Group,
  HoldLostError,
  OutcomeUnknownError,
  ReadWriteLock,
  ReentrantLock,
  Semaphore,
  TimeoutError,
  Topic,
  ZooKeeperError,
  type Client,
  type Codec,
  type ExclusiveHold,
  type Hold,
} from 'zookeeper-concurrent';
import { runtimeOf } from '../../src/client/runtime.js';
import type { Dice } from '../../src/testing/explore/dice.js';
import type { Claim, Entry, Event, Intent, Outcome } from './history.js';

export const SEMAPHORE_SIZE = 3;
export const LATCH_COUNT = 1_000_000_000;
export const GATE_KEYS = ['a', 'b', 'last'];
/** No run has more live actors than this, so a full queue has an item for each. */
export const QUEUE_CAPACITY = 4;

/** Where an actor runs: in a simulation, or in a process of its own. */
export interface Setting {
  readonly sessionTimeout: number;
  /** How often a holder stays for longer than a session can last unheard. */
  readonly longHoldChance: number;
  /** How fast the client's clocks run, against `now`. */
  readonly clockRate: number;
  /** The codes with which the server may refuse a write. */
  readonly refusals?: ReadonlySet<string>;
  isPaused?(): boolean;
  now(): number;
  sleep(ms: number): Promise<void>;
  write(entry: Entry): void;
}

/** What a call's body gives when it did nothing, such as a try that was refused. */
export const REFUSED = Symbol('refused');

/** An abort's reason, or an error that a workload throws on purpose. */
export class Interruption extends Error {}

/** The checker sees to it that a `DestroyedError` had a cause. */
const HARMLESS = [
  Interruption,
  TimeoutError,
  HoldLostError,
  BrokenBarrierError,
  ConnectionError,
  DestroyedError,
];

/** The recorded call on whose behalf the library is running. */
export const currentCall = new AsyncLocalStorage<Call>();

/** A taker decodes an item between claiming and removing it, so this records what each has in hand. */
export const RECORDING_CODEC: Codec<string> = {
  encode: (item) => item,
  decode(data) {
    const { actor, id, op } = currentCall.getStore()!;
    // A put may decode its item too, to see that it can be read back.
    if (op !== 'put') actor.record({ kind: 'received', call: id, item: String(data) });
    return String(data);
  },
};

export function primitivesOf(client: Client, fair: boolean) {
  return {
    lock: new ReentrantLock(client, '/lock', { fair }),
    monitor: new ReentrantLock(client, '/monitor', { fair }),
    readWrite: new ReadWriteLock(client, '/read-write', { fair }),
    semaphore: new Semaphore(client, '/semaphore', SEMAPHORE_SIZE, { fair }),
    resizable: new Semaphore(client, '/resizable', SEMAPHORE_SIZE, { fair }),
    ownerless: new Semaphore(client, '/ownerless', 0, { fair, leased: false }),
    latch: new CountDownLatch(client, '/latch', LATCH_COUNT),
    gate: new CountDownLatch(client, '/gate', GATE_KEYS.length),
    counter: new AtomicLong(client, '/counter'),
    queue: new BlockingQueue<string>(client, '/queue', { capacity: QUEUE_CAPACITY, codec: RECORDING_CODEC }),
    group: new Group(client, '/group'),
    topic: new Topic<string>(client, '/topic'),
  };
}

export class Actor {
  readonly primitives: ReturnType<typeof primitivesOf>;
  /** How often its link has been anything but connected. */
  outages = 0;
  /** How many it has on record now. */
  holds = 0;
  /** By call. */
  readonly #abortable = new Map<string, AbortController>();
  readonly #vigils = new Map<string, Promise<unknown>>();
  #lastId = 0;

  constructor(
    readonly name: string,
    readonly client: Client,
    readonly setting: Setting,
    readonly fair: boolean,
  ) {
    this.primitives = primitivesOf(client, fair);
    client.state$.subscribe((state) => {
      this.outages += Number(state !== 'connected');
      this.record({ kind: 'link', state, session: `0x${runtimeOf(client).session.id.toString(16)}` });
    });
  }

  uniqueId(): string {
    return `${this.name}.${++this.#lastId}`;
  }

  record(event: Event, atMs: number = this.setting.now()): void {
    this.setting.write({ atMs, who: this.name, ...event });
  }

  insist(truth: boolean, check: string, message: string): void {
    if (!truth) this.record({ kind: 'defect', check, message });
  }

  /** Records a call and its outcome, and gives that. An error that the API does not allow is a defect. */
  async call(path: string, intent: Intent, body: (call: Call) => Promise<unknown>): Promise<Outcome> {
    if (this.setting.isPaused?.()) await this.setting.sleep(0);
    const call = new Call(this, intent.op, this.#abortable);
    this.record({ kind: 'call', call: call.id, path, ...intent });
    let result: { outcome: Outcome; output?: unknown; error?: string };
    try {
      const output = await currentCall.run(call, body, call);
      result = output === REFUSED ? { outcome: 'failed' } : { outcome: 'ok', output };
    } catch (error) {
      const output = error instanceof OutcomeUnknownError ? (error as { item?: unknown }).item : undefined;
      result = { outcome: this.#judge(error, intent), output, error: String(error) };
    }
    call.finish();
    this.record({ kind: 'return', call: call.id, ...result });
    return result.outcome;
  }

  /** Aborts one of the calls that have asked for a signal. */
  abortOne(dice: Dice): void {
    if (this.#abortable.size > 0) this.abort(dice.pick([...this.#abortable.keys()]));
  }

  /** Does nothing unless that call is under way, and has asked for a signal. */
  abort(call: string): void {
    this.#abortable.get(call)?.abort(new Interruption('aborted'));
  }

  /** Leaves a call waiting without a time limit, through whatever faults come. There is one of each name at most. */
  keepVigil(name: string, wait: () => Promise<unknown>): void {
    if (this.#vigils.has(name)) return;
    this.#vigils.set(
      name,
      wait().finally(() => this.#vigils.delete(name)),
    );
  }

  async vigilsEnded(): Promise<void> {
    await Promise.all(this.#vigils.values());
  }

  #judge(error: unknown, { op }: Intent): Outcome {
    // A party whose session expired may find the barrier destroyed after its generation has tripped.
    if (error instanceof DestroyedError && op === 'arrive') return 'unknown';
    if (HARMLESS.some((kind) => error instanceof kind)) return 'failed';
    if (error instanceof ZooKeeperError && this.setting.refusals?.has(error.code)) return 'failed';
    // A party that is closed as its generation trips has been counted, and never hears of it.
    if (error instanceof ClosedError && this.client.state === 'closed')
      return op === 'arrive' ? 'unknown' : 'failed';
    this.insist(error instanceof OutcomeUnknownError, 'errors', (error as Error)?.stack ?? String(error));
    return 'unknown';
  }
}

export class Call {
  readonly id: string;
  #controller: AbortController | undefined;

  constructor(
    readonly actor: Actor,
    readonly op: Intent['op'],
    private readonly abortable: Map<string, AbortController>,
  ) {
    this.id = actor.uniqueId();
  }

  /** Asking for it lays the call open to `Actor.abortOne`. */
  get signal(): AbortSignal {
    if (!this.#controller) this.abortable.set(this.id, (this.#controller = new AbortController()));
    return this.#controller.signal;
  }

  finish(): void {
    this.abortable.delete(this.id);
  }

  /** Records a hold, from now until `body` settles. `body` must not give the hold up. */
  async holding<T>(hold: Hold, claim: Claim, body: (witness: Witness) => Promise<T>): Promise<T> {
    const witness = new Witness(this.actor, this.id, hold, claim);
    try {
      return await body(witness);
    } finally {
      witness.leave();
    }
  }
}

/** Puts on record when a hold was valid. The clock is read first, so a pause cannot make the record untrue. */
export class Witness {
  readonly #id: string;
  #onRecord: boolean;

  constructor(
    private readonly actor: Actor,
    call: string,
    private readonly hold: Hold,
    claim: Claim,
  ) {
    this.#id = `${call}/${actor.uniqueId()}`;
    const atMs = actor.setting.now();
    this.#onRecord = hold.isValid();
    if (!this.#onRecord) return;
    const token = (hold as Partial<ExclusiveHold>).fencingToken?.toString();
    actor.record({ kind: 'granted', call, hold: this.#id, ...claim, token }, atMs);
    actor.holds++;
    hold.signal.addEventListener('abort', this.#onAbort);
  }

  /** Works under the hold: mostly for a moment, and now and then for long enough to lose it. */
  async stay(dice: Dice, longHoldChance = this.actor.setting.longHoldChance): Promise<void> {
    const { sessionTimeout } = this.actor.setting;
    const isLong = dice.chance(longHoldChance);
    let leftMs = isLong ? sessionTimeout * (0.5 + dice.next() * 1.5) : dice.pick([0, 0, 1, 3, 8, 30]);
    for (const stepMs = sessionTimeout / 8; leftMs > 0; leftMs -= stepMs) {
      await this.actor.setting.sleep(Math.min(leftMs, stepMs));
      this.#confirm();
    }
  }

  /** Stays until the hold is lost or `isOver`. */
  async stayUntil(isOver: () => boolean): Promise<void> {
    while (this.#onRecord && !isOver()) {
      await this.actor.setting.sleep(this.actor.setting.sessionTimeout / 16);
      this.#confirm();
    }
  }

  keepOnly(permits: number): void {
    if (this.#onRecord) this.actor.record({ kind: 'kept', hold: this.#id, permits });
  }

  leave(): void {
    this.#confirm();
    this.hold.signal.removeEventListener('abort', this.#onAbort);
    this.#end(false);
  }

  readonly #onAbort = (): void => this.#end(true);

  #confirm(): void {
    const atMs = this.actor.setting.now();
    if (!this.hold.isValid()) return;
    this.actor.insist(this.#onRecord, 'validity', `${this.#id} was lost, and is valid again`);
    if (this.#onRecord) this.actor.record({ kind: 'valid', hold: this.#id }, atMs);
  }

  #end(lost: boolean): void {
    if (!this.#onRecord) return;
    this.actor.record({ kind: 'ended', hold: this.#id, lost });
    this.actor.holds--;
    this.#onRecord = false;
  }
}
