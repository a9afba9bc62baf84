import { interval, lastValueFrom, tap } from 'rxjs';
import { drawLanes, paint } from './drawing.js';
import type { Scene } from './story.js';
import { Timeline } from './timeline.js';

const FRAME_MS = 40;
const isLive = process.stdout.isTTY && process.env.TERM !== 'dumb';

/** Plays a scene. A terminal shows it as it happens; a pipe or a file gets only the finished picture. */
export async function show(scene: Scene): Promise<void> {
  const timeline = new Timeline(scene.names);
  const frame = (): string[] => [
    '',
    `${paint('bold', scene.primitive)}: ${scene.plot} ${paint('grey', `(${(timeline.elapsedMs / 1000).toFixed(1)} s)`)}`,
    ...drawLanes(timeline),
    ...timeline.notes.map((note) => `  ${note}`),
  ];
  const redraw = redrawer();
  const animation = isLive ? interval(FRAME_MS).subscribe(() => redraw(frame())) : undefined;
  try {
    // The stream ends only if it fails or the observer is closed, and then no cue would ever come.
    const watching = lastValueFrom(scene.snapshots$.pipe(tap((snapshot) => timeline.record(snapshot))));
    await Promise.race([scene.play(timeline), watching]);
  } finally {
    animation?.unsubscribe();
  }
  if (isLive) redraw(frame());
  else console.log(frame().join('\n'));
}

/** Gives a function that writes lines over those it wrote last. */
function redrawer(): (lines: readonly string[]) => void {
  let height = 0;
  return (lines) => {
    const up = height > 0 ? `\x1b[${height}F` : '';
    // With wrapping off, a narrow window cuts lines short, and the count of them stays right.
    process.stdout.write(`${up}\x1b[?7l${lines.map((line) => `\x1b[2K${line}\n`).join('')}\x1b[?7h`);
    height = lines.length;
  };
}
