/** The recorded format, which ../README.md describes. */
import { readFileSync } from 'node:fs';

export interface Outcome {
  readonly returned?: unknown;
  readonly threw?: string;
  readonly blocked?: true;
  readonly interrupted?: true;
}

export interface Step {
  readonly actor: string;
  readonly op: string;
  readonly args?: readonly any[];
  readonly preInterrupted?: true;
  readonly expect: Outcome;
  readonly completes?: Readonly<Record<string, Outcome>>;
  readonly actionRanBy?: string;
}

export interface Scenario {
  readonly name: string;
  readonly primitive: string;
  readonly args: readonly any[];
  readonly constructorThrew?: string;
  readonly tags: readonly string[];
  readonly steps: readonly Step[];
}

/** How a scenario is put on. */
export interface Staging {
  /** All actors use one client and one object, instead of one each. */
  readonly shared: boolean;
  /** A semaphore's permits are leased. */
  readonly leased: boolean;
}

/** A timeout this long never expires. */
const LONG_MS = 60_000;

export function readScenarios(file: string | URL): Scenario[] {
  return JSON.parse(readFileSync(file, 'utf8'));
}

export function actorsOf({ steps }: Scenario): string[] {
  return [...new Set(steps.map(({ actor }) => actor))];
}

export function permitsOf({ args }: Step): number {
  return args?.[0] ?? 1;
}

/** Whether it is a condition wait that lasts until it is signalled or interrupted. */
export function isLastingWait({ op, args }: Step): boolean {
  return op.startsWith('condition.await') && (args![1] ?? LONG_MS) >= LONG_MS;
}
