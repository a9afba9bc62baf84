/** One line about each kind of primitive, from what it stores. Nothing here writes. */
import type { Runtime } from '../client/runtime.js';
import type { Session } from '../client/session.js';
import type { Site } from '../client/site.js';
import { CoordinationError, MismatchError } from '../core/errors.js';
import { ENCODED_REFERENCE, JSON_REFERENCE, LONG } from '../format/atomic.js';
import {
  arrivalsIn,
  arrivalsPath,
  BARRIER,
  countWaiting,
  isBroken,
  type Generations,
} from '../format/barrier.js';
import { decodeState, folderPath, statePath, type Schema } from '../format/cell.js';
import { EXECUTOR, type Ledger } from '../format/executor.js';
import { FUTURE, type StoredFuture } from '../format/future.js';
import { LATCH, type LatchState } from '../format/latch.js';
import { LIMITER, type Bucket } from '../format/limiter.js';
import { readContenders } from '../format/line.js';
import { countEntries, MAP } from '../format/map.js';
import { decodeMember } from '../format/members.js';
import { PHASER, type Phases } from '../format/phaser.js';
import { QUEUE, returnedAmong, takenFolder, type Ends } from '../format/queue.js';
import { parseRecord, type Fields } from '../format/record.js';
import { SCHEDULER } from '../format/schedule.js';
import { SEMAPHORE, type Counter } from '../format/semaphore.js';
import { TOPIC, type Log } from '../format/topic.js';
import { countJobsIn } from '../recipes/executor/overview.js';
import { readSchedules } from '../recipes/scheduler/overview.js';
import { toJson } from './output.js';
import { readStandings } from './standing.js';
import type { Found } from './walk.js';

const MAX_SHOWN = { characters: 60, holders: 3 };

/** `state` is the line for people, and the other fields are for programs. */
type Details = Fields & { readonly state: string };
export type Summary = Details & { readonly path: string; readonly kind: string; readonly error?: string };

interface Place {
  readonly site: Site;
  readonly session: Session;
  /** That of the cell's present life. */
  readonly folder: string;
}

type Describe<S> = (state: S, place: Place) => Details | Promise<Details>;
const kind = <S>(schema: Schema, describe: Describe<S>): [Schema, Describe<never>] => [schema, describe];

const shortened = (text: string): string =>
  text.length > MAX_SHOWN.characters ? `${text.slice(0, MAX_SHOWN.characters - 1)}…` : text;

const CELLS = [
  kind(LONG, ({ value }: { value: string }) => ({ state: value, value })),
  kind(JSON_REFERENCE, ({ value }: Fields) => ({ state: shortened(toJson(value)), value })),
  kind(ENCODED_REFERENCE, ({ base64 }: { base64: string }) => ({
    state: `${Buffer.byteLength(base64, 'base64')} bytes, by a codec`,
  })),
  kind(LATCH, ({ count, remaining }: LatchState) => ({
    state: remaining === 0 ? 'open' : `${remaining} of ${count} to go`,
    count: remaining,
  })),
  kind(BARRIER, async (state: Generations, { session, folder }) => {
    const listing = await session.read('getChildren', arrivalsPath(folder));
    const arrivals = listing ? arrivalsIn(listing) : { total: 0, names: new Map<number, string>() };
    const [{ parties }, waiting, broken] = [state, countWaiting(state, arrivals), isBroken(state, arrivals)];
    return { state: broken ? 'broken' : `${waiting} of ${parties} waiting`, parties, waiting, broken };
  }),
  kind(PHASER, ({ phase, parties, unarrived }: Phases) => ({
    state: phase < 0 ? 'terminated' : `phase ${phase}, ${parties - unarrived} of ${parties} arrived`,
    phase,
    parties,
    unarrived,
  })),
  kind(SEMAPHORE, ({ leased, size, available }: Counter, { site, session }) =>
    leased
      ? describeLine(site, session, size)
      : { state: `${available} of ${size} available, ownerless`, permits: size, available },
  ),
  kind(QUEUE, async ({ capacity, head, tail }: Ends, { session, folder }) => {
    const taken = (await session.read('getChildren', takenFolder(folder)))?.children ?? [];
    const size = tail - head + returnedAmong(taken).length;
    const claimed = taken.filter((name) => name.endsWith('.claim')).length;
    return { state: `${size} of ${capacity} items, ${claimed} being worked on`, size, capacity, claimed };
  }),
  kind(MAP, async (_, { session, folder }) => {
    const size = await countEntries(folder, session);
    return { state: size === 1 ? '1 entry' : `${size} entries`, size };
  }),
  kind(TOPIC, ({ next }: Log) => ({ state: `${next} published`, published: next })),
  kind(FUTURE, ({ status }: StoredFuture) => ({ state: status, status })),
  kind(LIMITER, ({ rate, burst }: Bucket) => ({
    state: `${rate} a second, in bursts of ${burst}`,
    rate,
    burst,
  })),
  kind(EXECUTOR, async (ledger: Ledger, { session, folder }) => {
    const { waiting, running, failed } = await countJobsIn(ledger, folder, session);
    return { state: `${waiting} waiting, ${running} running, ${failed} failed`, waiting, running, failed };
  }),
  kind(SCHEDULER, async (_, { site, session, folder }) => {
    const schedules = await readSchedules(site, folder, session);
    const ticks = schedules.map(({ name, nextTick }) => `${shortened(name)} next at ${nextTick}`);
    return { state: ticks.join('; ') || 'no schedules', schedules };
  }),
];

async function describeLine(site: Site, session: Session, storedSize?: number): Promise<Details> {
  const line = await readStandings(site, session);
  const holders = line?.holders.map(({ name }) => name) ?? [];
  const waiting = [...(line?.holders ?? []), ...(line?.waiters ?? [])].reduce(
    (sum, { localWaiters }) => sum + localWaiters,
    line?.waiters.length ?? 0,
  );
  const permits = storedSize ?? line?.size;
  const names = [...new Set(holders)];
  const shown = names.slice(0, MAX_SHOWN.holders).map(shortened).join(', ');
  const more = names.length > MAX_SHOWN.holders ? ` and ${names.length - MAX_SHOWN.holders} more` : '';
  const verb =
    line?.family === 'LeaderElection' ? 'led' : line?.holders[0]?.mode === 'shared' ? 'read' : 'held';
  const parts = [names.length > 0 ? `${verb} by ${shown}${more}` : 'free'];
  if (waiting > 0) parts.push(`${waiting} waiting`);
  if (permits === undefined) return { state: parts.join('; '), holders, waiting };
  const available = (line?.holders ?? []).reduce((left, each) => left - each.permits!, permits);
  return {
    state: [`${available} of ${permits} available`, ...parts].join('; '),
    holders,
    waiting,
    permits,
    available,
  };
}

async function describeGroup({ path }: Site, session: Session): Promise<Details> {
  const read = async ({ name }: { name: string }): Promise<string[]> => {
    const node = await session.read('getData', `${path}/${name}`);
    return node ? [decodeMember(path, node).id] : [];
  };
  const members = [
    ...new Set((await Promise.all((await readContenders(session, path, 'Group')).map(read))).flat()),
  ];
  return { state: shortened(`${members.length} joined: ${members.join(', ')}`), members };
}

/** Gives nothing if it has gone since it was found. What cannot be read is listed with the reason. */
export async function summarise(runtime: Runtime, session: Session, found: Found): Promise<Summary[]> {
  const { path, hasCell, family } = found;
  const site = { runtime, path };
  let kind: string = family ?? 'unknown';
  try {
    const node = hasCell && (await session.read('getData', statePath(path)));
    if (!node) {
      if (!family) return [];
      return [{ path, kind, ...(await (family === 'Group' ? describeGroup : describeLine)(site, session)) }];
    }
    const record = parseRecord(node.data) ?? {};
    const candidates = CELLS.filter(([schema]) => schema.kind === record.kind);
    const [schema, describe] = candidates.find(([each]) => each.isValid(record)) ?? candidates[0] ?? [];
    if (!schema)
      throw new MismatchError('its state is damaged, or of a kind that this release does not know');
    kind = schema.kind;
    const { id, state } = decodeState<never>(path, schema, node);
    return [{ path, kind, ...(await describe!(state, { site, session, folder: folderPath(path, id) })) }];
  } catch (error) {
    if (!(error instanceof MismatchError || (error as CoordinationError).code === 'NO_AUTH')) throw error;
    const { message, code } = error as CoordinationError;
    return [{ path, kind, state: message.replace(`${path}: `, ''), error: code }];
  }
}
