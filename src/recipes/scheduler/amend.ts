import { failed, valueOf } from '../../client/replies.js';
import type { Incarnation } from '../../synchronizer/cell/incarnation.js';

/**
 * Makes a change that gives `undefined` once it has been made, and so is safe to repeat. Unlike an update, it goes
 * on for as long as a `close()` keeps the session for a running body.
 */
export function amend<S extends object>(
  incarnation: Incarnation<S>,
  change: (state: S) => S | undefined,
): Promise<void> {
  const { runtime, path } = incarnation.site;
  return runtime.acrossSessions(async (session) => {
    for (;;) {
      const base = await incarnation.read(session);
      const state = change(base.state);
      if (!state) return;
      const writes = incarnation.swap(base, incarnation.encode(state, base.recent));
      const reply = await session.request({ op: 'multi', writes });
      if (reply.ok || !failed(reply, 'BAD_VERSION', 'NO_NODE')) return void valueOf(reply, path);
      if (reply.step === 0) throw incarnation.destroyed();
    }
  });
}
