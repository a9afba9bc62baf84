/**
 * The first engine: a line of ephemeral sequential nodes, and a rule that says who is admitted.
 *
 *     <path>                              a container
 *     <path>/_c_<uuid>-<marker><number>   one contender; see core/contender-name.ts
 *
 * queueing.ts argues why it is safe, and cohort.ts how one client's callers share a node.
 */
import type { Reader } from '../../client/replies.js';
import { perClient } from '../../client/runtime.js';
import type { Site, Wait } from '../../client/wait.js';
import type { Claim } from '../../format/contender-name.js';
import { countAdmitted } from '../../format/rules.js';
import { Cohort, type CohortOptions, type Pace } from './local-queue.js';
import { Folder, type FolderOptions } from './folder.js';
import type { Grant } from './ticket.js';

/** By folder, then by what the cohort wants. */
const cohorts = perClient<Map<string, Cohort>>();

export interface LineOptions extends FolderOptions {
  readonly fair: boolean;
  /** Tells apart primitives that have lived at one path. */
  readonly incarnation?: string;
}

export type Rejoining = Pick<CohortOptions, 'nodeId' | 'onQueued'>;

export class Line {
  readonly folder: Folder;
  readonly fair: boolean;
  readonly #key: string;
  readonly #pace: Pace = { grantedAtMs: -Infinity };

  constructor(site: Site, options: LineOptions) {
    this.folder = new Folder(site, options);
    this.fair = options.fair;
    this.#key = `${options.incarnation ?? options.family} ${this.folder.path}`;
  }

  /**
   * Waits until the claim is admitted.
   *
   * - Cancellation: the caller owns nothing, even if the grant and the abort cross.
   * - Session loss, or the deletion of the node: it queues again.
   */
  acquire(claim: Claim, wait: Wait, rejoining?: Rejoining): Promise<Grant> {
    const options = { claim, onResized: () => this.stopHandOffs() };
    // A try has a node of its own: a hand-off would take it past the other clients' waiters.
    const alone = this.fair || wait.isTry || rejoining;
    const cohort = alone
      ? new Cohort(this.folder, { ...options, ...rejoining })
      : this.#sharedCohort(options);
    return cohort.join(wait, this.#pace);
  }

  /** The waiting nodes, and this client's waiters that stand behind another's node. */
  async countWaiting(reader: Reader): Promise<number> {
    const view = await this.folder.view(reader);
    const unlisted = [...this.#cohorts()].reduce((sum, cohort) => sum + cohort.unlisted, 0);
    return view.contenders.length - countAdmitted(view) + unlisted;
  }

  /** Makes this client's next callers go through the line, because its rule has changed. */
  stopHandOffs(): void {
    for (const cohort of this.#cohorts()) cohort.stopHandOffs();
  }

  noteSize(zxid: bigint): void {
    for (const cohort of this.#cohorts()) cohort.noteSize(zxid);
  }

  #cohorts(): Iterable<Cohort> {
    return cohorts(this.folder.runtime).get(this.#key)?.values() ?? [];
  }

  #sharedCohort(options: CohortOptions): Cohort {
    const table = cohorts(this.folder.runtime);
    const byMarker = table.get(this.#key) ?? new Map<string, Cohort>();
    const { marker } = options.claim;
    const existing = byMarker.get(marker);
    if (existing) return existing;
    const onIdle = (): void => {
      if (byMarker.get(marker) !== cohort) return;
      byMarker.delete(marker);
      if (byMarker.size === 0) table.delete(this.#key);
    };
    const cohort = new Cohort(this.folder, { ...options, onIdle });
    table.set(this.#key, byMarker.set(marker, cohort));
    return cohort;
  }
}
