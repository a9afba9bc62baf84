/** Plays a script against an ensemble, and writes down all that its clients see. */
import type { Connector, Read, Request, Write } from '../../src/core/connection.js';
import type { Auth } from '../../src/core/znode.js';
import { create, RecordedSession, valueOf } from './recorded-session.js';
import { ALICE, BOB, type Burst, type Step } from './scripts.js';

/** One client's way to an ensemble. */
export interface Seat {
  readonly connector: Connector;
  partition(): void;
  heal(): void;
}

/** Gives one line per reply and per event, with what may differ between servers made comparable. */
export async function play(script: readonly Step[], seats: readonly Seat[], root: string): Promise<string[]> {
  const startMs = Date.now();
  const entries: unknown[] = [];
  const sessionIds: bigint[] = [0n];
  const sessions: RecordedSession[] = [];

  async function open(seat: number, auth: Auth | undefined): Promise<void> {
    const session = (sessions[seat] = new RecordedSession(seats[seat]!.connector, { auth }));
    await session.reaches('connected');
    sessionIds.push(session.id);
  }

  /** A session's events come ahead of its next reply, so a round trip flushes them. */
  async function collectEvents({ inOrder }: { inOrder: boolean }): Promise<void> {
    await Promise.all(sessions.map((session) => session.send({ op: 'sync', path: root })));
    for (const [seat, session] of sessions.entries()) {
      const events = session.events.splice(0);
      for (const event of inOrder ? events : events.sort()) entries.push({ seat, event });
    }
  }

  async function send({ seat, requests }: Burst): Promise<void> {
    const replies = await Promise.all(requests.map((request) => sessions[seat]!.send(under(root, request))));
    for (const [index, reply] of replies.entries()) entries.push({ seat, op: requests[index]!.op, reply });
    await collectEvents({ inOrder: true });
  }

  async function perform(step: Step): Promise<void> {
    if (step.kind === 'burst') return send(step);
    const session = sessions[step.seat]!;
    entries.push({ seat: step.seat, step: step.kind });
    if (step.kind === 'reopen') {
      await session.connection.close();
      await open(step.seat, step.auth);
    } else {
      seats[step.seat]!.partition();
      await session.reaches('disconnected', 'attemptFailed');
      for (const burst of step.meanwhile) await send(burst);
      seats[step.seat]!.heal();
      await session.reaches('connected');
    }
    // A real server removes ephemerals in hash order, and a client may restore watches in any.
    await collectEvents({ inOrder: false });
  }

  try {
    for (const [seat, auth] of [undefined, ALICE, BOB].entries()) await open(seat, auth);
    valueOf(await sessions[0]!.send(create(root)));
    for (const step of script) await perform(step);
  } finally {
    await Promise.all(sessions.map((session) => session.connection.close()));
  }
  return render(entries, sessionIds, startMs);
}

function under(root: string, request: Request): Request {
  const move = <T extends Exclude<Request, { op: 'multi' | 'multiRead' }> | Write | Read>(target: T): T => {
    // The root's siblings belong to other runs, so it must not be a sequential node's prefix.
    const isPrefix = target.op === 'create' && target.path === '' && target.mode.endsWith('Sequential');
    return { ...target, path: root + (isPrefix ? '/' : target.path) };
  };
  if (request.op === 'multiRead') return { op: 'multiRead', reads: request.reads.map(move) };
  return request.op === 'multi' ? { op: 'multi', writes: request.writes.map(move) } : move(request);
}

/** Zxids become ranks, sessions their order of opening, and times whether they fall within the run. */
function render(entries: readonly unknown[], sessionIds: readonly bigint[], startMs: number): string[] {
  const zxids = new Set<bigint>();
  JSON.stringify(entries, (key, value: unknown) => {
    if (key.endsWith('zxid')) zxids.add(value as bigint);
    return typeof value === 'bigint' ? 0 : value;
  });
  const ranked = [...zxids].sort((a, b) => Number(a - b));

  function comparable(key: string, value: unknown): unknown {
    if (key.endsWith('zxid')) return ranked.indexOf(value as bigint);
    if (key === 'ephemeralOwner') return sessionIds.indexOf(value as bigint);
    if (key === 'ctime' || key === 'mtime') return startMs <= Number(value) && Number(value) <= Date.now();
    if (key === 'children') return (value as string[]).toSorted();
    if (typeof value !== 'object' || value === null || Array.isArray(value)) return value;
    return Object.fromEntries(Object.entries(value).sort(([a], [b]) => a.localeCompare(b)));
  }
  return entries.map((entry) => JSON.stringify(entry, comparable));
}
