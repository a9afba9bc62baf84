/** The line that every kind of lock stands on. */
import type { Observable } from 'rxjs';
import type { Runtime } from '../../client/runtime.js';
import type { Site } from '../../client/site.js';
import { querying } from '../../client/wait.js';
import { checkBoolean, checkOptions } from '../../core/arguments.js';
import type { Limits } from '../../core/limits.js';
import { MUTEX, type Claim } from '../../format/contender-name.js';
import { lockRule } from '../../format/rules.js';
import { follow } from '../../observables/follow.js';
import type { Holding } from '../../synchronizer/hold/body.js';
import type { Scope } from '../../synchronizer/hold/context.js';
import type { Revocable } from '../../synchronizer/hold/grant.js';
import type { GrantHold } from '../../synchronizer/hold/hold.js';
import type { Task } from '../../synchronizer/hold/task.js';
import { Line } from '../../synchronizer/line/line.js';
import { Roster, type LockState } from '../../synchronizer/line/roster.js';
import { behindPredecessor } from '../../synchronizer/line/sleeps.js';
import { tenantsIn, type Tenant } from '../../synchronizer/line/tenure.js';

/** The options of a lock. */
export interface LockOptions {
  /**
   * `true` serves callers strictly in order, across clients. The default, as in Java, is `false`: a client
   * may pass the lock among its own waiters a bounded number of times, which is much faster under contention.
   */
  readonly fair?: boolean | undefined;
}

/** A lock that has been taken for a function. */
export interface LockHolding<H extends GrantHold = GrantHold> extends Holding<H> {
  readonly grant: Revocable;
  readonly scope: Scope;
}

/** What `withLocks` needs of a lock. */
export interface Lockable {
  readonly line: Line;
  readonly kind: string;
  take(limits: Limits): Promise<LockHolding>;
}

/** By the user's object. */
export const lockables = new WeakMap<object, Lockable>();

const clientNumbers = new WeakMap<Runtime, number>();
let lastClientNumber = 0;

/** The same for all objects of one client, kind and path. */
export function lockKey({ runtime, path }: Site, kind: string): string {
  if (!clientNumbers.has(runtime)) clientNumbers.set(runtime, ++lastClientNumber);
  return `${clientNumbers.get(runtime)} ${kind} ${path}`;
}

export function lockLine(site: Site, exclusive: Claim, options: LockOptions | undefined): Line {
  const fair = checkBoolean('fair', checkOptions(options, 'fair').fair ?? false);
  // A writer's downgrade leaves an heir, so only a plain lock may do without listing again.
  const plain = exclusive === MUTEX && { sleep: behindPredecessor, singleFile: true };
  return new Line<unknown>(
    site,
    { family: exclusive.family, rule: lockRule, batches: true, ...plain },
    { fair },
  );
}

export function lockStates(line: Line): Observable<LockState> {
  const roster = new Roster(line);
  const key = `${line.policy.family} ${line.path}`;
  return follow(
    line.site.runtime,
    key,
    async (reader) => (await roster.readParticipants(reader)).participants,
  );
}

/** This client's callers who hold one side. */
export function localHolders(line: Line, mode: Claim['mode']): Tenant[] {
  const isOfSide = ({ claim }: Tenant['entry']): boolean =>
    claim.mode === mode && claim.family === line.policy.family;
  return tenantsIn(line).filter((tenant) => isOfSide(tenant.entry) && tenant.isValid());
}

export function queuedTasks(line: Line, mode?: Claim['mode']): Promise<Task[]> {
  return querying(line.site, async (session) => {
    const view = await line.view(session);
    // A writer that has been named has its place, so later readers stand behind it.
    if (line.queuedTasks(view, 'exclusive').length > 0) line.splitReaders();
    return line.queuedTasks(view, mode);
  });
}

export async function isHeld(line: Line, mode: Claim['mode']): Promise<boolean> {
  const { contenders, admitted } = await querying(line.site, (session) => line.view(session));
  return contenders.slice(0, admitted).some(({ claim }) => claim.mode === mode);
}
