import { wanted, wantedText } from './arguments.js';

const MAX_PATH_BYTES = 4096;

// oxlint-disable-next-line no-control-regex -- these are the ranges that ZooKeeper refuses
const ILLEGAL_CHARACTER = /[\u0000-\u001f\u007f-\u009f\ud800-\uf8ff\ufff0-\uffff]/;

/** Checks a znode's path, and drops a trailing slash. */
export function checkPath(path: unknown, name: string = 'path'): string {
  if (typeof path !== 'string') throw new TypeError(wanted(name, "a string such as '/app/lock'", path));
  const refuse = (what: string): never => {
    throw new RangeError(wantedText(name, what, path));
  };
  if (!path.startsWith('/')) refuse("absolute, starting with '/'");
  if (/\/\/|\/\.\.?(\/|$)/.test(path)) refuse("free of empty, '.' and '..' names");
  if (ILLEGAL_CHARACTER.test(path)) refuse('free of control characters, emoji and private-use characters');
  if (Buffer.byteLength(path) > MAX_PATH_BYTES) refuse(`at most ${MAX_PATH_BYTES} bytes long`);
  return path.length > 1 && path.endsWith('/') ? path.slice(0, -1) : path;
}

export function parentOf(path: string): string {
  return path.slice(0, path.lastIndexOf('/')) || '/';
}

export function nameOf(path: string): string {
  return path.slice(path.lastIndexOf('/') + 1);
}
