/** `get` and `set`. */
import type { Site } from '../client/site.js';
import { calling, querying } from '../client/wait.js';
import { ValueCodec } from '../core/codec.js';
import { JSON_REFERENCE, LONG } from '../format/atomic.js';
import type { Fields } from '../format/record.js';
import { Semaphore } from '../primitives/semaphore/semaphore.js';
import { Cell } from '../synchronizer/cell/cell.js';
import type { Command, Report } from './command.js';
import { UsageError } from './flags.js';
import { toJson } from './output.js';
import { summarise } from './summaries.js';
import { classify } from './walk.js';

interface Target {
  readonly kind: 'AtomicLong' | 'AtomicReference' | 'Semaphore';
  readonly value: unknown;
  readonly hasCell: boolean;
  readonly leased: boolean;
}

function find(site: Site): Promise<Target> {
  const { runtime, path } = site;
  return querying(site, async (session) => {
    const found = classify(path, (await session.read('getChildren', path))?.children ?? []);
    const [summary] = found ? await summarise(runtime, session, found) : [];
    if (!summary)
      throw new Error(`${path}: there is no atomic here, nor a semaphore that is in use or has been resized`);
    const { kind, state, error, value, permits } = summary;
    if (error) throw new Error(`${path}: ${state}`);
    const place = { hasCell: found!.hasCell, leased: 'holders' in summary };
    if (kind === 'AtomicLong') return { ...place, kind, value: BigInt(value as string) };
    if (kind === 'AtomicReference' && 'value' in summary) return { ...place, kind, value };
    if (kind === 'Semaphore' && permits !== undefined) return { ...place, kind, value: permits };
    if (kind === 'AtomicReference')
      throw new Error(`${path}: its value is stored by a codec, which only its program has`);
    if (kind === 'Semaphore')
      throw new Error(`${path}: its users are of an earlier release, which stores no size`);
    throw new Error(`${path}: expected an atomic or a semaphore, but found a ${kind}`);
  });
}

function parseInteger(text: string, what: string): bigint {
  const [, , digits] = /^\s*("?)([-+]?\d+)\1\s*$/.exec(text) ?? [];
  if (digits === undefined) throw new UsageError(`${what} must be a whole number`);
  return BigInt(digits);
}

function parseValue(text: string): unknown {
  const exact = (_key: string, each: unknown): unknown => {
    if (typeof each !== 'number' || Math.abs(each) <= Number.MAX_SAFE_INTEGER) return each;
    throw new UsageError('a number beyond 2^53 would not be stored as it is typed; make it a string');
  };
  try {
    return JSON.parse(text, exact);
  } catch (error) {
    if (!(error instanceof SyntaxError)) throw error;
    throw new UsageError(
      `the value is not JSON; a string needs double quotes that the shell leaves, as in '"on"'`,
    );
  }
}

/** It stays with the atomic that is there, and so creates none. */
function setAtomic(site: Site, kind: Target['kind'], state: Fields): Promise<void> {
  const cell = new Cell(site, kind === 'AtomicLong' ? LONG : JSON_REFERENCE, { initial: state });
  return calling(site, async (wait) => {
    const incarnation = await cell.find(wait, false);
    if (!incarnation) throw new Error(`${site.path}: it has just been destroyed`);
    await cell.update(() => ({ result: undefined, state }), wait);
  });
}

const reportOf = (value: unknown): Report => ({ json: value, lines: [toJson(value)] });

export const get: Command = async (site) => reportOf((await find(site)).value);

export const set: Command = async (site, { value: text, knowsAcl }, client) => {
  const { kind, value: before, hasCell, leased } = await find(site);
  if (kind === 'AtomicReference') {
    const value = parseValue(text);
    new ValueCodec().encode(value);
    await setAtomic(site, kind, { value });
    return reportOf(value);
  }
  const value = parseInteger(text, kind === 'Semaphore' ? "a semaphore's size" : "an AtomicLong's value");
  if (kind === 'AtomicLong') {
    if (BigInt.asIntN(64, value) !== value)
      throw new UsageError("an AtomicLong's value must fit 64 bits, with its sign");
    await setAtomic(site, kind, { value: String(value) });
  } else if (hasCell || knowsAcl) {
    await new Semaphore(client, site.path, Math.max(0, before as number), { leased }).setPermits(
      Number(value),
    );
  } else {
    throw new UsageError(
      'this semaphore has no stored size yet, and all its users must be able to read and write one: add --acl creator if they have this identity, or else --acl open',
    );
  }
  return reportOf(value);
};
