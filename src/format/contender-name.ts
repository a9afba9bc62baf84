/**
 * The names of the nodes that stand in a line: `_c_<uuid>-<marker><sequence>`.
 * The lock markers are Curator's and kazoo's, so that their clients can share a lock with ours.
 */

/** The kind of primitive that a node belongs to. A `waiter` stands in one of a primitive's inner lines. */
export type Family = 'ReentrantLock' | 'ReadWriteLock' | 'Semaphore' | 'LeaderElection' | 'Group' | 'waiter';

/** What a node asks for. */
export interface Claim {
  readonly family: Family;
  readonly marker: string;
  readonly mode: 'exclusive' | 'shared' | 'permits';
  /** Its weight in a semaphore's line. Any other kind of node blocks that line. */
  readonly permits: number;
}

function claim(family: Family, marker: string, mode: Claim['mode'] = 'exclusive'): Claim {
  return { family, marker, mode, permits: Infinity };
}

export const MUTEX = claim('ReentrantLock', 'lock-');
export const READ = claim('ReadWriteLock', '__READ__', 'shared');
export const WRITE = claim('ReadWriteLock', '__WRIT__');
export const LEADER = claim('LeaderElection', 'leader-');
export const MEMBER = claim('Group', 'member-', 'shared');
export const WAITER = claim('waiter', 'waiter-');

let lastPermits: Claim | undefined;

/** Nearly every caller and node asks for as many as the one before, so those share a claim. */
export function permitsClaim(permits: number): Claim {
  if (lastPermits?.permits !== permits)
    lastPermits = { family: 'Semaphore', marker: `permits-${permits}-`, mode: 'permits', permits };
  return lastPermits;
}

const CLAIMS = new Map<string, Claim>([
  ...[MUTEX, READ, WRITE, LEADER, MEMBER, WAITER].map((each): [string, Claim] => [each.marker, each]),
  ['__lock__', MUTEX],
  ['__rlock__', MUTEX],
]);

// Other libraries choose their own prefixes, so a lock's marker counts after any. A counter that has
// overflowed can give a negative number.
const LOCK_NAME = /((?<=^|-)lock-|__(?:READ|WRIT|r?lock)__)(-?\d{10})$/;
const OWN_NAME =
  /^_c_[\da-f-]{36}-(lock-|__READ__|__WRIT__|leader-|member-|waiter-|permits-(\d{1,10})-)(-?\d{10})$/;

export interface ContenderName {
  readonly claim: Claim;
  readonly suffix: string;
}

export function parseContender(name: string): ContenderName | undefined {
  const match = OWN_NAME.exec(name) ?? LOCK_NAME.exec(name);
  if (!match) return undefined;
  return { claim: CLAIMS.get(match[1]!) ?? permitsClaim(Number(match[2])), suffix: match.at(-1)! };
}

/** The start of the name of the node with this id. */
export function namePrefix(id: string): string {
  return `_c_${id}-`;
}

export function idOf(name: string): string {
  return name.slice('_c_'.length, '_c_'.length + 36);
}

/** What a node's id says about it. To a release that does not know of notes, it is a uuid like any other. */
export interface Notes {
  /** It wants no place in the queue, and holds only once its data version is above 0. */
  readonly isTry?: boolean | undefined;
  /** The size that its semaphore was constructed with. */
  readonly size?: number | undefined;
  /** It is a party of a barrier that has an action. */
  readonly hasAction?: boolean | undefined;
}

const NO_NOTES: Notes = {};

/** The uuid's version digit holds the flags, its variant digit is `e`, and its first eight digits hold the size. */
export function withNotes(uuid: string, { isTry, size, hasAction }: Notes): string {
  const flags = (isTry ? 1 : 0) + (size === undefined ? 0 : 2) + (hasAction ? 4 : 0);
  if (flags === 0) return uuid;
  const start = size?.toString(16).padStart(8, '0') ?? uuid.slice(0, 8);
  return `${start}${uuid.slice(8, 14)}${(8 + flags).toString(16)}${uuid.slice(15, 19)}e${uuid.slice(20)}`;
}

export function notesOf(name: string): Notes {
  return name[22] === 'e' && OWN_NAME.test(name) ? notesOfId(idOf(name)) : NO_NOTES;
}

export function notesOfId(id: string): Notes {
  if (id[19] !== 'e') return NO_NOTES;
  const flags = Math.max(0, parseInt(id[14]!, 16) - 8);
  return {
    isTry: (flags & 1) > 0,
    size: flags & 2 ? parseInt(id.slice(0, 8), 16) : undefined,
    hasAction: (flags & 4) > 0,
  };
}

/** A child that a new container has for an instant, since the server reaps only those that have had one. */
export const SCAFFOLD = '~new';

/** Whether a name could be taken for a part of a primitive. */
export function isReservedName(name: string): boolean {
  return name.startsWith('~') || parseContender(name) !== undefined;
}

/** Turns a user's text into one legal, readable node name. */
export function escapeName(text: string): string {
  return encodeURIComponent(text).replaceAll('.', '%2E');
}

/** The line of a lock's condition. An unnamed one is known by its number. */
export function conditionPath(lock: string, name: string | number): string {
  return `${lock}/~conditions/${typeof name === 'number' ? `#${name}` : escapeName(name)}`;
}
