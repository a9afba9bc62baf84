/** What an operator is shown of a scheduler. It writes nothing. */
import type { Site } from '../../client/site.js';
import type { Reader } from '../../core/reader.js';
import { SCHEDULE, schedulesFolder, type StoredSchedule, type Timing } from '../../format/schedule.js';
import { readCell } from '../../synchronizer/cell/creation.js';
import { nextTick } from './ticks.js';

export interface ScheduleOverview {
  readonly name: string;
  readonly timing: Timing;
  /** The earliest tick that has not finished, as ISO 8601. It is in the past while it runs, or while nobody takes part. */
  readonly nextTick: string;
}

/** Gives the schedules in the order of their names. `home` is the folder of the scheduler's cell. */
export async function readSchedules(site: Site, home: string, reader: Reader): Promise<ScheduleOverview[]> {
  const folder = schedulesFolder(home);
  const names = (await reader.read('getChildren', folder))?.children ?? [];
  const found = await Promise.all(
    names.map((name) => readCell<StoredSchedule>({ ...site, path: `${folder}/${name}` }, SCHEDULE, reader)),
  );
  return found
    .flatMap((schedule) => schedule?.state ?? [])
    .map((state) => ({
      name: state.name,
      timing: state.timing,
      nextTick: new Date(nextTick(state)).toISOString(),
    }))
    .sort((a, b) => (a.name < b.name ? -1 : 1));
}
