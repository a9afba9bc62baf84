import { setTimeout as sleep } from 'node:timers/promises';
import { first, firstValueFrom, ReplaySubject } from 'rxjs';

export type Status =
  'working' | 'waiting' | 'holding' | 'reading' | 'writing' | 'crashed' | 'released' | 'done' | 'expired';

/** What each client is doing, by name. One that is left out has not come yet, or has let go. */
export type Snapshot = Readonly<Record<string, Status>>;

export interface Change {
  readonly status: Status;
  readonly atMs: number;
}

/** The pause between two moves, which is only there for the eye. */
const BEAT_MS = 150;

/** What the clients did in one scene: a lane of changes for each. */
export class Timeline {
  readonly lanes: ReadonlyMap<string, Change[]>;
  readonly notes: string[] = [];
  readonly #changes = new ReplaySubject<{ name: string; status: Status }>();
  #startMs: number | undefined;

  constructor(names: readonly string[]) {
    this.lanes = new Map(names.map((name) => [name, []]));
  }

  /** The time since the first change. */
  get elapsedMs(): number {
    return this.#startMs === undefined ? 0 : performance.now() - this.#startMs;
  }

  record(snapshot: Snapshot): void {
    for (const [name, lane] of this.lanes) {
      const before = lane.at(-1)?.status;
      const now = snapshot[name];
      if (before === 'crashed') {
        // The ensemble lists a dead holder until its session expires.
        if (!now) this.mark(name, 'expired');
      } else if (before && before !== 'expired') this.mark(name, now ?? 'released');
      else if (now) this.mark(name, now);
    }
  }

  mark(name: string, status: Status): void {
    const lane = this.lanes.get(name);
    if (!lane || lane.at(-1)?.status === status) return;
    this.#startMs ??= performance.now();
    lane.push({ status, atMs: this.elapsedMs });
    this.#changes.next({ name, status });
  }

  /** A cue: resolves a beat after this has been seen. Cues keep the story the same on a slow machine. */
  async after(name: string, status: Status): Promise<void> {
    await firstValueFrom(this.#changes.pipe(first((seen) => seen.name === name && seen.status === status)));
    await sleep(BEAT_MS);
  }
}
