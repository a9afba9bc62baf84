import type { Shape } from '../protocol.js';
import { answer } from './commands.js';
import { startProfile } from './profile.js';
import { Trial } from './trial.js';

export type Shapes<C> = Partial<Record<Shape, (trial: Trial, clients: C[]) => Promise<void> | void>>;

/** Makes this process a driver, as `protocol.ts` describes. */
export function serve<C>(
  shapes: Shapes<C>,
  connect: (address: string) => Promise<C>,
  close: (client: C) => unknown,
): Promise<void> {
  let trial: Trial;
  let endProfile: (() => Promise<void>) | undefined;
  return answer({
    async prepare(shape, clients, tasks, holdMs, servers, root, mode) {
      const load = {
        shape: shape as Shape,
        clients: Number(clients),
        tasks: Number(tasks),
        holdMs: Number(holdMs),
      };
      const prepare = shapes[load.shape];
      if (!prepare) throw new RangeError(`unknown shape ${shape}`);
      trial = new Trial({
        ...load,
        addresses: servers.split(','),
        root,
        fair: mode.includes('fair'),
        scoped: mode.includes('scoped'),
        young: mode.includes('young'),
      });
      await prepare(trial, await trial.open(connect, close));
    },
    async profile(...words) {
      endProfile = await startProfile(words.join(' '));
    },
    async run(seconds, ops = 'Infinity') {
      const elapsed = await trial.run(Number(seconds), Number(ops));
      await endProfile?.();
      endProfile = undefined;
      return trial.timing(elapsed);
    },
    finish: () => trial.finish(),
  });
}
