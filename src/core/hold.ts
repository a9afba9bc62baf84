/** A lock or permits that you have been granted. `await using` releases it. */
export interface Hold extends AsyncDisposable {
  /**
   * Aborts with `HoldLostError` when the hold is lost. That is before anyone else is granted it, provided
   * that this process's event loop is running. A release does not abort it.
   */
  readonly signal: AbortSignal;
  /** Whether it is still held. It reads the monotonic clock, so it is right straight after a pause too. */
  isValid(): boolean;
  /**
   * Ends the hold at once, and resolves when the server has confirmed that or the link is known to be down.
   * Rejects with `HoldLostError`, having cleaned up, if the hold was lost. Calling it again does nothing.
   */
  release(): Promise<void>;
}

/** A hold that nobody shares. */
export interface ExclusiveHold extends Hold {
  /**
   * Rises with each exclusive grant of the path, and fits a signed 64-bit column. Pass it to the resource,
   * which should refuse a lower one than it has seen. Re-entry keeps it, and `Condition.await` renews it.
   */
  readonly fencingToken: bigint;
}

/** The last argument of a write. */
export interface WriteOptions {
  /**
   * The write commits only while this hold stands, which the server checks in the same transaction. Otherwise the
   * call rejects with `HoldLostError`, and nothing was written.
   */
  readonly ifHeld?: Hold | undefined;
}
