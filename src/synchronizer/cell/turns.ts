/**
 * What a writer does about other writers.
 *
 * A winner reuses the version that it wrote, so a busy or a nearby one would never lose. A writer that keeps
 * losing therefore joins a line, whose head makes a few writes and leaves. While the line's folder exists, the
 * multi of a writer outside it fails, and that one joins too. The last to leave removes the folder.
 *
 * Each lost write costs the ensemble a transaction, and a crowd loses together. So a loser looks for the line as it
 * reads again, and now and then one opens it at once, which in a crowd is soon enough for nearly all the others.
 *
 * This only decides who goes first: the compare-and-set alone keeps the state right.
 */
import type { Session } from '../../client/session.js';
import type { Site } from '../../client/site.js';
import { creation, deletion, FolderMaker } from '../../client/tree.js';
import type { Wait } from '../../client/wait.js';
import type { Write } from '../../core/connection.js';
import { afterContinuations } from '../../core/platform.js';
import { noop, type Undo } from '../../core/undo.js';
import { WAITER } from '../../format/contender-name.js';
import { discard } from '../hold/grant.js';
import type { LineGrant } from '../line/line-grant.js';
import { Line } from '../line/line.js';
import { ordering } from '../line/ordering.js';
import type { Register } from './register.js';

/**
 * A turn lasts for this many writes, or for longer if they take less than `leastMs`, but not beyond `mostMs`.
 * `mostWrites` ends it when a test has stopped the clock.
 */
const TURN = { writes: 14, mostWrites: 256, leastMs: 6, mostMs: 150 };
/** Enough to hear of one's turn, read, and write. */
const ROUND_TRIPS_NEEDED = 5;
/** A turn also ends after this many attempts in a row that write nothing. A few let a stale update catch up. */
const MOST_LOOKS = 4;
/** How often the loss of a lone update opens the line. */
const OPENING_CHANCE = 1 / 14;

type State =
  | { readonly is: 'outside'; losses: number }
  /** It must join before it writes again. If it `opens` the line, it knows of none. */
  | { readonly is: 'due'; readonly opens?: true }
  /** The server would not let it join, as at a quota, so it makes its next attempt regardless. */
  | { readonly is: 'excused' }
  | {
      readonly is: 'head';
      readonly grant: LineGrant;
      readonly sinceMs: number;
      writes: number;
      looks: number;
      /** Whether the write under way also deletes its node. */
      leaves: boolean;
    };

export class Turns {
  /** How long the last write took. */
  roundTripMs = 0;
  readonly #site: Site;
  readonly #folder: string;
  readonly #path: string;
  #line: Line | undefined;
  readonly #fields = { needsMs: 0 };
  #state: State = { is: 'outside', losses: 0 };
  /** Whether anyone else was in the line when this writer last looked. */
  #hasCompany = false;
  /** It has yet to write, so it may well have just the one write to make. */
  #isNew = true;
  #stopIdling: Undo = noop;

  constructor({ site, folder, turns }: Register<unknown>) {
    this.#site = site;
    this.#folder = folder;
    this.#path = turns;
  }

  get isDue(): boolean {
    return this.#state.is === 'due';
  }

  /** After a loss, this looks for the line. It gives true if the writer must join that. */
  scout(session: Session): Promise<boolean> | undefined {
    if (this.#state.is !== 'outside' || this.#state.losses === 0) return undefined;
    return session.request({ op: 'exists', path: this.#path, watch: false }).then(({ ok }) => {
      if (ok) this.barred();
      return ok;
    });
  }

  /** The steps that fail a multi unless this writer may write now. A new one that `writesAll` it has leaves by them. */
  conditions(writesAll: boolean): Write[] {
    const state = this.#state;
    if (state.is === 'head') {
      state.leaves = this.#isNew && writesAll && state.writes === 0;
      return state.leaves ? [deletion(state.grant.entry.path)] : [];
    }
    if (state.is !== 'outside') return [];
    return [creation(this.#site.runtime, this.#path, 'persistent'), deletion(this.#path)];
  }

  /** Waits until this writer is at the head. */
  async take(wait: Wait): Promise<void> {
    const { platform, session } = this.#site.runtime;
    // This travels with the join, which makes up for its failure.
    if (this.#state.is === 'due' && this.#state.opens)
      new FolderMaker(this.#site, this.#path, this.#folder).attempt(session).catch(noop);
    this.#fields.needsMs = Math.ceil(TURN.mostMs + ROUND_TRIPS_NEEDED * this.roundTripMs);
    try {
      const grant = await this.#lineOf().acquire(WAITER, wait);
      this.#state = { is: 'head', grant, sinceMs: platform.now(), writes: 0, looks: 0, leaves: false };
    } catch {
      // Whatever has gone wrong, the write will meet it too if it matters.
      if (!wait.hasLeft) this.#state = { is: 'excused' };
    }
  }

  /** Call it when a write has been sent. The last of a turn is followed at once by the leaving, which saves a round trip. */
  sent(): void {
    const state = this.#state;
    if (state.is === 'excused') this.#state = { is: 'outside', losses: 0 };
    if (state.is !== 'head') return;
    state.looks = 0;
    const lengthMs = this.#site.runtime.platform.now() - state.sinceMs;
    const writes = lengthMs < TURN.leastMs ? TURN.mostWrites : TURN.writes;
    if ((++state.writes < writes && lengthMs < TURN.mostMs) || state.leaves) return;
    this.end();
    if (this.#hasCompany) this.#state = { is: 'due' };
  }

  /** An attempt had nothing to write. Its caller may be polling for what only a writer in the line can bring about. */
  looked(): void {
    if (this.#state.is === 'head' && ++this.#state.looks >= MOST_LOOKS) this.end();
  }

  won(withConditions: boolean): void {
    const state = this.#state;
    this.#isNew = false;
    if (state.is === 'outside') state.losses = 0;
    if (state.is !== 'head' || !state.leaves || !withConditions) return;
    state.grant.entry.noteRemoved();
    this.end();
  }

  /** A few retries are cheaper than a line, and the more `updates` share the cost of one, the more so. */
  lost(updates: number): void {
    if (this.#state.is !== 'outside') return;
    const isChosen = updates === 1 && this.#site.runtime.platform.random() < OPENING_CHANCE;
    if (isChosen || ++this.#state.losses > 2 + Math.log2(updates)) this.#state = { is: 'due', opens: true };
  }

  barred(): void {
    if (this.#state.is === 'outside') this.#state = { is: 'due' };
  }

  /** There is nothing to write. A writer that is `expectedBack` keeps its turn for a few round trips. */
  idle(expectedBack: boolean): void {
    if (this.#state.is !== 'head') return;
    let isIdle = true;
    const end = (): void => {
      if (isIdle) this.end();
    };
    const stopTimer = expectedBack
      ? this.#site.runtime.platform.shortly(Math.ceil(1 + 3 * this.roundTripMs), end)
      : noop;
    if (!expectedBack) void afterContinuations().then(end);
    this.#stopIdling = () => {
      isIdle = false;
      stopTimer();
    };
  }

  busy(): void {
    this.#stopIdling();
  }

  end(): void {
    const state = this.#state;
    this.#stopIdling();
    this.#state = { is: 'outside', losses: 0 };
    if (state.is !== 'head') return;
    const session: Session = state.grant.entry.session;
    void discard(state.grant);
    // If someone has joined meanwhile this fails, and if it is lost the server reaps the folder.
    if (!this.#hasCompany) void session.send(deletion(this.#path));
  }

  #lineOf(): Line {
    return (this.#line ??= new Line(
      this.#site,
      {
        ...ordering(WAITER.family, () => Promise.resolve(true)),
        inspect: ({ contenders }) => void (this.#hasCompany = contenders.length > 1),
      },
      { fair: true, path: this.#path, within: this.#folder, fields: this.#fields },
    ));
  }
}
