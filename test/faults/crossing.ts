/** Making something happen while a request is under way. */
import type { SeenRequest } from '../support/proxy.js';
import { track } from '../support/waiting.js';
import type { RealWorld } from '../support/world.js';

export const writing =
  (op: string, part: string) =>
  ({ steps }: SeenRequest) =>
    steps.some((step) => step.op === op && step.path.includes(part));

/** Resolves after every timer that is due at once has fired. */
export const afterDueTimers = () => new Promise((resolve) => setTimeout(resolve, 5));

/** Closes a client while the reply to a request of `call` is on its way, and gives the call's outcome. */
export async function closeDuring(world: RealWorld, zk, match, call) {
  const trap = world.proxyOf(zk).holdReply(match);
  const { outcome } = track(call());
  await trap.reached;
  const closed = zk.close();
  await afterDueTimers();
  trap.release();
  await closed;
  return outcome;
}
