/**
 *     ~<id>/pin            keeps that container there
 *     ~<id>/<contender>    ephemeral: a client has waiters
 */
import type { Lingering, Schema } from './cell.js';
import { isOutcome, type Outcome } from './outcome.js';

export type StoredFuture = Lingering & ({ readonly status: 'pending' } | Outcome);

export const FUTURE: Schema = {
  kind: 'CompletableFuture',
  nodes: { pin: 'persistent' },
  isValid: (fields) => fields.status === 'pending' || isOutcome(fields),
};
