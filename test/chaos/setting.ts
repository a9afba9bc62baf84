import { setTimeout as sleep } from 'node:timers/promises';
import type { Setting } from '../history/actor.js';
import type { Entry } from '../history/history.js';

export const SESSION_TIMEOUT_MS = 1500;

/** The system's monotonic clock, which every process on one machine shares. */
export const now = (): number => Number(process.hrtime.bigint()) / 1e6;

export function chaosSetting(write: (entry: Entry) => void): Setting {
  return { sessionTimeout: SESSION_TIMEOUT_MS, longHoldChance: 0.02, clockRate: 1, now, sleep, write };
}
