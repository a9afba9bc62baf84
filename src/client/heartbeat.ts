import type { Cancellation } from '../core/cancellation.js';
import type { Handshake } from '../core/connection.js';
import type { Session } from './session.js';

/**
 * Keeps the session and its lease alive for as long as `link` lasts, and drops a link that has gone silent.
 *
 * With a timeout T, a beat goes out at T/2 into the 0.9 T that the lease is known to last. Giving up on
 * it after T/5 leaves another T/5 to reach a different server before any hold is lost.
 */
export async function beat(session: Session, link: Cancellation, handshake: Handshake): Promise<void> {
  const { timeoutMs } = handshake;
  let previousSentAtMs = handshake.sentAtMs;
  for (;;) {
    await link.sleep(timeoutMs / 4);
    if (link.cancelled) return;
    const sentAtMs = performance.now();
    // A ping proves nothing: a follower that is cut off answers it. A sync reaches the leader, and
    // a multi also shows that the leader still has its quorum.
    const answer = session.send(
      session.ownNodes > 0 ? { op: 'multi', writes: [] } : { op: 'sync', path: '/' },
    );
    const stopWatching = session.onSilence(timeoutMs / 5, () => {
      if (!link.cancelled) session.drop();
    });
    const reply = await answer;
    stopWatching();
    if (!reply.ok || link.cancelled) continue;
    session.lease.extend(previousSentAtMs, timeoutMs);
    previousSentAtMs = sentAtMs;
  }
}
