import type { Platform } from '../../core/platform.js';
import type { Undo } from '../../core/undo.js';
import type { Activity } from '../memory/server.js';
import type { Refusal } from '../memory/transaction.js';
import type { Transit } from './messages.js';

/** A platform that can also wait for less than a millisecond. */
export type Clock = Platform & { exactlyAfter(delayMs: number, callback: () => void): Undo };

/** What sets an ensemble apart from one perfect server. */
export const INCIDENTS = [
  'election',
  'kept proposal',
  'lost proposal',
  'stale read',
  'late event',
  'read on a cut-off follower',
  'read on a deposed leader',
  'sync on a deposed leader',
  'handshake with a deposed leader',
  'client ahead of its server',
  'write after a reconnect',
  'session moved',
  'throttled request',
  'split frame',
  'joined frames',
] as const;

export type Incident = (typeof INCIDENTS)[number];

/** What the parts of one ensemble share. */
export interface Surroundings {
  readonly clock: Clock;
  readonly tickMs: number;
  /** For one message between a client and a server. */
  readonly latencyMs: () => number;
  /** For one step among the servers. */
  readonly peerLatencyMs: () => number;
  readonly splitChance: number;
  readonly joinChance: number;
  readonly intercept: ((transit: Transit) => void) | undefined;
  refusal: Refusal | undefined;
  report(activity: Activity): void;
  note(incident: Incident): void;
}
