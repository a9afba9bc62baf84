import type { Guard } from '../../client/guard.js';
import type { Change } from './combiner.js';

/** The same change, committed only together with the checks of a hold. */
export function guarded<S, R, B>(change: Change<S, R, B>, guard: Guard): Change<S, R, B> {
  return (...seen) => {
    const checks = guard.checks();
    const step = change(...seen);
    return {
      ...step,
      writes: [...checks, ...(step.writes ?? [])],
      refused: (failure, index) =>
        index < checks.length
          ? guard.refused(failure, index)
          : step.refused?.(failure, index - checks.length),
    };
  };
}
