/** Preloaded into a process, this hides every source of a ZooKeeper from it, whatever this machine has. */
import fs from 'node:fs';
import { register, syncBuiltinESMExports } from 'node:module';

const { existsSync } = fs;
fs.existsSync = (path) => !/[\\/]java(\.exe)?$/.test(String(path)) && existsSync(path);
syncBuiltinESMExports();

const hooks = `export function resolve(specifier, context, next) {
  if (!specifier.includes('testcontainers')) return next(specifier, context);
  throw Object.assign(new Error('testcontainers is hidden'), { code: 'ERR_MODULE_NOT_FOUND' });
}`;
register(`data:text/javascript,${encodeURIComponent(hooks)}`);
