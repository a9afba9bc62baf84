/**
 * Who awaits the running code. All that the library knows of V8 is here.
 *
 * V8's async stack trace lists the async functions that await the running one, through `then` chains and promise
 * combinators. It stops at a promise that has no handler or two, or that is resolved from a closure. So it may
 * miss someone who waits, but names nobody who does not. A function with a name of its own marks a place in it.
 */
import { runInNewContext } from 'node:vm';
import { SYSTEM } from '../../core/platform.js';

/** One `Promise.all`, `allSettled` or `any`, and one of its branches. `Promise.race` leaves no frame. */
export interface Fork {
  /** Where it is awaited. */
  readonly site: string;
  readonly index: number;
  /** Whether the branch is sure to be over when the code after the fork runs. `Promise.all` may reject sooner. */
  readonly joins: boolean;
}

/** Tests and source maps own the global `Error`, so traces are taken in a realm of their own. */
const CAPTURE = `
  Error.stackTraceLimit = Infinity;
  Error.prepareStackTrace = (_, frames) => frames;
  () => new Error().stack`;
let capture: (() => (NodeJS.CallSite & { getPosition(): number })[]) | undefined;

const MAX_SPARE_MARKS = 1024;
/** Another copy of the library has marks too. */
let prefix: string | undefined;
let lastMark = 0;
const marks = new Map<string | null, Mark>();
/** Naming a function costs more than a hand-off, so marks are used again. */
const spare: Mark[] = [];

class Mark {
  subject: object | undefined;
  readonly name = `${(prefix ??= `scope-${SYSTEM.uuid().slice(0, 8)}`)}-${++lastMark}`;

  readonly run = async <A, T>(fn: (argument: A) => T | PromiseLike<T>, argument: A): Promise<T> => {
    try {
      return await fn(argument);
    } finally {
      this.subject = undefined;
      if (spare.length < MAX_SPARE_MARKS) spare.push(this);
      else marks.delete(this.name);
    }
  };

  constructor() {
    Object.defineProperty(this.run, 'name', { value: this.name });
    marks.set(this.name, this);
  }
}

/** Runs `fn` so that `subject` shows in the trace of whatever it awaits. */
export function runMarked<A, T>(
  subject: object,
  fn: (argument: A) => T | PromiseLike<T>,
  argument: A,
): Promise<T> {
  const mark = spare.pop() ?? new Mark();
  mark.subject = subject;
  return mark.run(fn, argument);
}

/**
 * Resolves once the promises of the calls now on the stack have been linked to those who await them. An async
 * function that returns a promise links it one microtask late.
 */
export async function linked(): Promise<void> {
  await Promise.resolve();
}

/**
 * The calls on the stack, and those that await the outermost of them. An async function must itself have awaited
 * something before it asks who awaits it: until then it would get the trace of its caller, who may not.
 */
export class Trace {
  /** Innermost first. */
  readonly #frames = (capture ??= runInNewContext(CAPTURE) as NonNullable<typeof capture>)();
  readonly #depths = new Map<object, number>();
  readonly #forks = new Map<object, readonly Fork[]>();
  readonly #start: number;

  /** What runs under the mark of `call` is the library's own, and no part of a branch. */
  constructor(call: object) {
    for (let depth = 0; depth < this.#frames.length; depth++) {
      const subject = marks.get(this.#frames[depth]!.getFunctionName())?.subject;
      if (subject) this.#depths.set(subject, depth);
    }
    this.#start = this.#depths.get(call) ?? -1;
  }

  has(subject: object): boolean {
    return this.#depths.has(subject);
  }

  /** The forks between a subject and the running code, outermost first, if the subject awaits it. */
  forksBelow(subject: object): readonly Fork[] | undefined {
    const depth = this.#depths.get(subject);
    if (depth !== undefined && !this.#forks.has(subject)) this.#forks.set(subject, this.#readForks(depth));
    return this.#forks.get(subject);
  }

  #readForks(depth: number): Fork[] {
    const frames = this.#frames.slice(this.#start + 1, depth).reverse();
    const innermostFunction = frames.findLastIndex((frame) => frame.getPromiseIndex() === null);
    const forks: Fork[] = [];
    let from = 0;
    for (const [at, frame] of frames.entries()) {
      const index = frame.getPromiseIndex();
      if (index === null) continue;
      const site = frames
        .slice(from, at)
        .filter((each) => !each.getFileName()?.startsWith('node:'))
        .map((each) => `${each.getFileName()}:${each.getPosition()}`);
      const joins = at > innermostFunction || frame.getFunctionName() === 'allSettled';
      forks.push({ site: site.join(), index, joins });
      from = at + 1;
    }
    return forks;
  }
}
