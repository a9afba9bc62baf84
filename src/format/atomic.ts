/** An atomic's value is a field of its cell. JSON is kept as it is, to be readable and to compare whatever the order of its keys. */
import type { Schema } from './cell.js';
import { isDigits } from './record.js';

export const LONG: Schema = {
  kind: 'AtomicLong',
  isValid: ({ value }) => isDigits(value) && String(BigInt.asIntN(64, BigInt(value))) === value,
};

export const JSON_REFERENCE: Schema = { kind: 'AtomicReference', isValid: (fields) => 'value' in fields };

export const ENCODED_REFERENCE: Schema = {
  kind: 'AtomicReference',
  isValid: ({ base64 }) => typeof base64 === 'string',
};
