/**
 * Something that `explore` may do to a run.
 *
 * - `cut`: a client's link breaks, and what is on it is lost.
 * - `expire`: a client's session ends.
 * - `partition`: a client cannot reach the servers for a while.
 * - `pause`: a client's process stalls for a while.
 * - `crash`: a client's process dies.
 * - `drift`: a client's clock runs up to 10% fast or slow.
 * - `throttle`: a server turns requests away for a while.
 * - `refuse`: writes fail with `QUOTA_EXCEEDED` for a while.
 * - `lag`: a server falls behind, or writes commit late.
 * - `election`: the leader dies, or a server is cut off from the others.
 */
export type Fault =
  'cut' | 'expire' | 'partition' | 'pause' | 'crash' | 'drift' | 'throttle' | 'refuse' | 'lag' | 'election';
