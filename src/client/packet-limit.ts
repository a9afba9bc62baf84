/**
 * Learns that the server's `jute.maxbuffer` is below the default. A server does not say so: it hangs up on a
 * request that is too large, and would do so again for every repeat.
 */

/** Hang-ups in a row, each with a request under way that is larger than any that was ever answered. */
const STRIKES = 3;
const SMALLEST_LIMIT_BYTES = 8 * 1024;
/** It may have been the network after all, or the servers may have been reconfigured. */
const REMEMBERED_MS = 10_000;

export class PacketLimit {
  #largestAnswered = SMALLEST_LIMIT_BYTES;
  #suspectBytes = 0;
  #strikes = 0;
  #struckAtMs = 0;

  refuses(bytes: number, nowMs: number): boolean {
    if (this.#strikes > 0 && nowMs - this.#struckAtMs > REMEMBERED_MS) this.#strikes = 0;
    return this.#strikes >= STRIKES && bytes >= this.#suspectBytes;
  }

  answered(bytes: number): void {
    if (bytes <= this.#largestAnswered) return;
    this.#largestAnswered = bytes;
    if (bytes >= this.#suspectBytes) this.#strikes = 0;
  }

  /** `bytes` is the size of the largest request that was under way. */
  hungUp(bytes: number, nowMs: number): void {
    if (bytes <= this.#largestAnswered) return;
    // A repeat may differ by a few bytes.
    this.#suspectBytes = Math.max(this.#largestAnswered + 1, bytes - 1024);
    this.#struckAtMs = nowMs;
    this.#strikes++;
  }
}
