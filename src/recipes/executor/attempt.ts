/** One claim, from the read of its job to the end of the user's function. */
import type { HeldNode } from '../../client/guard.js';
import { SessionEnded } from '../../client/replies.js';
import { Cancellation } from '../../core/cancellation.js';
import type { ValueCodec } from '../../core/codec.js';
import type { Results } from '../../core/connection.js';
import { CancellationError, HoldLostError, MismatchError } from '../../core/errors.js';
import type { ExclusiveHold } from '../../core/hold.js';
import { noop } from '../../core/undo.js';
import { NO_DATA } from '../../core/znode.js';
import { claimPath, entryIn, jobPath, keyIn } from '../../format/executor.js';
import { decodeJob, type StoredJob } from '../../format/job.js';
import { tokenOf } from '../../format/line.js';
import { failedWith, type StoredError } from '../../format/outcome.js';
import { runHeld } from '../../synchronizer/hold/body.js';
import { throwIfLost, type Revocable } from '../../synchronizer/hold/grant.js';
import { FencedHold, revokeAfter } from '../../synchronizer/hold/hold.js';
import { lend } from '../lent-hold.js';
import { warnOf } from '../report.js';
import type { Verdict } from './moves.js';
import type { Presence } from './presence.js';
import { UnrecoverableError } from './unrecoverable-error.js';

/** One attempt at a job. */
export interface Job {
  /** The id that it was submitted with, or was given. */
  readonly id: string;
  /** Counts from 1. */
  readonly attempt: number;
  /** Aborts with `HoldLostError` when the claim is lost or outlasts `maxHold`, and with `CancellationError` on a cancel. */
  readonly signal: AbortSignal;
  /** The claim, for `ifHeld`. Its fencing token rises with each claim of this id. It ends with the function. */
  readonly hold: ExclusiveHold;
}

/** What one call of `work` brings. */
export interface Work<In, Out> {
  readonly fn: (input: In, job: Job) => Out | PromiseLike<Out>;
  readonly inputCodec: ValueCodec<In>;
  readonly resultCodec: ValueCodec<Out>;
  readonly maxHoldMs: number | undefined;
  /** No function starts after this. */
  readonly stop: Cancellation;
  readonly inContext: <T>(callback: () => T) => T;
  /** An attempt has failed. */
  report(error: unknown, job: Job): void;
}

export interface Ending {
  readonly verdict: Verdict;
  /** These two are there unless the verdict is `unused`. */
  readonly stored?: StoredJob;
  readonly job?: Job;
  readonly tookMs?: number;
}

const UNUSED: Ending = { verdict: { is: 'unused' } };

export function failure(error: unknown, how: 'plain' | 'final'): Verdict {
  return { is: 'failed', error: (failedWith(error) as { error: StoredError }).error, how };
}

class Claim implements Revocable, HeldNode {
  readonly lost = new Cancellation();
  readonly revoked = new Cancellation();
  readonly site: HeldNode['site'];
  readonly session: HeldNode['session'];
  readonly heldPath: string;
  guardedWrites = 0;
  token: bigint | undefined;
  isCancelled = false;
  readonly #presence: Presence;

  constructor(presence: Presence, name: string) {
    this.site = presence.site;
    this.session = presence.session;
    this.heldPath = claimPath(presence.incarnation.folder, name);
    this.#presence = presence;
  }

  isValid(): boolean {
    return this.#presence.isValid() && !this.lost.cancelled;
  }

  nodes(): HeldNode[] {
    return [this.#presence, this];
  }

  revoke(error: unknown): void {
    this.lost.cancel(error);
    this.revoked.cancel(error);
  }

  async release(): Promise<void> {
    throwIfLost(this);
  }
}

export type JobRead = Promise<Results['getData'] | null>;

export function readClaimed({ session, incarnation }: Presence, name: string): JobRead {
  return session.read('getData', jobPath(incarnation.folder, keyIn(name)));
}

/**
 * Resolves when the function has settled, or has been left behind after its `maxHold` or a `close()`.
 * Call it as soon as the claim's reply has come. `read` went out right behind the claim, on the same link.
 */
export async function attempt<In, Out>(
  work: Work<In, Out>,
  presence: Presence,
  name: string,
  read: JobRead | undefined,
): Promise<Ending> {
  const { site, session, incarnation } = presence;
  const claim = new Claim(presence, name);
  let hold: FencedHold | undefined;
  const cancelled = (): void => {
    claim.isCancelled = true;
    if (hold) FencedHold.abort(hold, new CancellationError('the job was cancelled', site));
    claim.lost.cancel(new HoldLostError('the claim was lost: the job was cancelled', site));
  };
  // Before the read is answered, so that a cancellation is either seen by that or heard of afterwards.
  presence.claims.set(name, cancelled);
  const undos = [
    () => void presence.claims.delete(name),
    session.audit.add(claim.heldPath, cancelled),
    presence.lost.onCancel((error) => claim.lost.cancel(error)),
    site.runtime.ended.onCancel(() =>
      claim.revoke(new HoldLostError('the claim was lost: the client was closed', site)),
    ),
  ];
  try {
    const path = jobPath(incarnation.folder, keyIn(name));
    const node = await claim.lost.race(read ?? readClaimed(presence, name));
    const stored = node && decodeJob(path, node.data);
    if (stored?.status !== 'pending' || stored.entry !== entryIn(name)) return UNUSED;
    // The node is written again before each later claim.
    claim.token = tokenOf(node!.stat.mzxid, 0);
    const startMs = session.platform.now();
    const ending = await work.inContext(() => run(work, stored, claim, (hold = lend(claim))));
    return { ...ending, tookMs: session.platform.now() - startMs };
  } catch (error) {
    if (error instanceof MismatchError) warnOf(site, 'JOB_DAMAGED', 'a job was passed over', error);
    else if (!(error instanceof SessionEnded) && error !== claim.lost.reason) throw error;
    return UNUSED;
  } finally {
    for (const undo of undos) undo();
  }
}

async function run<In, Out>(
  work: Work<In, Out>,
  stored: StoredJob,
  claim: Claim,
  hold: FencedHold,
): Promise<Ending> {
  const { site } = claim;
  const job: Job = {
    id: stored.id,
    attempt: stored.failures + 1,
    hold,
    // On demand, since most jobs never ask for it.
    get signal() {
      return hold.signal;
    },
  };
  let stage = 'unstarted' as 'unstarted' | 'coding' | 'running';
  let stopTimer = noop;
  const body = (): Out | PromiseLike<Out> | undefined => {
    if (work.stop.cancelled) return undefined;
    stage = 'coding';
    // A copy, since a codec may decode in place, and a retry stores these bytes again.
    const input = work.inputCodec.decode(Buffer.from(stored.body ?? NO_DATA), site.path);
    stage = 'running';
    stopTimer = revokeAfter(claim, site, work.maxHoldMs);
    return work.fn(input, job);
  };
  const release = (): Promise<void> => {
    stopTimer();
    void hold.release();
    return claim.release();
  };
  try {
    // Asking notices a lapse whose timer has yet to fire.
    claim.isValid();
    const value = await runHeld(site.runtime, body, () => Promise.resolve({ hold, grant: claim, release }));
    if (stage === 'unstarted') return UNUSED;
    stage = 'coding';
    const result = value === undefined ? undefined : work.resultCodec.encode(value as Out);
    return { verdict: { is: 'completed', result }, stored, job };
  } catch (error) {
    if (stage === 'unstarted') return UNUSED;
    const isFinal = stage === 'coding' || error instanceof UnrecoverableError;
    if (!claim.isCancelled) work.report(error, job);
    return { verdict: failure(error, isFinal ? 'final' : 'plain'), stored, job };
  }
}
