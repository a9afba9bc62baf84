import { CoordinationError, type ErrorDetails } from '../../core/errors.js';

/** Throw it from a job to fail that at once, whatever attempts it has left. */
export class UnrecoverableError extends CoordinationError {
  constructor(message: string = 'the job cannot succeed', details?: ErrorDetails) {
    super('UNRECOVERABLE', message, details);
  }
}
