/** How paths and data are shown to a student. */
import { nameOf } from '../../../src/core/paths.js';
import { parseContender } from '../../../src/format/contender-name.js';
import { parseRecord } from '../../../src/format/record.js';
import { withoutIds } from '../../../src/trace/essence.js';

const CHROOT = /^\/example-[\da-f-]{36}/;
/** An executor names its nodes by when a job falls due, and by ids and hashes. */
const DUE_TIME = /\d{14}\.\d{10}\./;
const RANDOM_NAME = /\b[\da-f]{12}$|(?<=\/~id\/.*\/)[\w-]{22}$/;
/** Fields of the library's records that say nothing of the primitive's state. */
const DULL =
  /^(kind|v|id|recent|name|host|pid|lingers|breaks|knownFrom|first|heldMs|needsMs|key|capacity|keepMs|serial)$/;
const LONGEST_VALUE = 70;

export function shortPath(path: string): string {
  return (
    withoutIds(path.replace(CHROOT, '').replace(DUE_TIME, '')).replace(RANDOM_NAME, (id) => id.slice(0, 4)) ||
    '/'
  );
}

export function isContender(path: string): boolean {
  return parseContender(nameOf(path)) !== undefined;
}

/** Gives `''` if there is nothing to show. */
export function shortData(data: Buffer): string {
  const record = parseRecord(Buffer.from(data.toString().split('\n')[0]!));
  const text = typeof record?.kind === 'string' ? fieldsOf(record) : data.toString();
  return text.length > LONGEST_VALUE ? `${text.slice(0, LONGEST_VALUE)}…` : text;
}

function fieldsOf(record: object): string {
  const fields = Object.entries(record).filter(
    ([name, value]) => !DULL.test(name) && (name === 'value' || !Array.isArray(value)),
  );
  const shown = fields.map(
    ([name, value]) => `${name}: ${typeof value === 'string' ? value : JSON.stringify(value)}`,
  );
  return shown.length > 0 ? `{${shown.join(', ')}}` : '';
}
