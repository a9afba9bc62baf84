/**
 * A deep copy of plain data. What `structuredClone` makes under Jest belongs to another realm than the test, where
 * it is no instance of `Array` and strictly equals no literal.
 */
export function clone<T>(value: T): T {
  if (typeof value !== 'object' || value === null) return value;
  if (Array.isArray(value)) return value.map(clone) as T;
  if (Buffer.isBuffer(value)) return Buffer.from(value) as T;
  if (value instanceof Map) return new Map(clone([...value])) as T;
  if (value instanceof Set) return new Set(clone([...value])) as T;
  if (value instanceof Date) return new Date(value) as T;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, clone(item)])) as T;
}
