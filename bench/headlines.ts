/** The rows of the chart, some of which the README repeats. */
import type { Side } from './workloads.js';

export interface Headline {
  readonly workload: string;
  readonly side: Side;
  readonly label: string;
  readonly isInReadme?: boolean;
}

export const HEADLINES: Readonly<Record<string, readonly Headline[]>> = {
  'Like for like': [
    { workload: 'W1', side: 'default', label: 'A free lock', isInReadme: true },
    { workload: 'W2', side: 'default', label: 'A lock that 8 clients contend for', isInReadme: true },
    { workload: 'W3', side: 'fair', label: 'A fair lock with 256 contenders', isInReadme: true },
    { workload: 'W4', side: 'fair', label: 'A fair semaphore with 32 contenders' },
    { workload: 'W5', side: 'fair', label: 'A fair read-write lock with 64 contenders' },
    { workload: 'W8', side: 'default', label: '1,000 different locks at once' },
    { workload: 'W6', side: 'default', label: 'A barrier of 16 clients', isInReadme: true },
    { workload: 'A1', side: 'default', label: 'A counter that 8 clients update', isInReadme: true },
    { workload: 'Q1', side: 'default', label: 'A queue that 4 clients use', isInReadme: true },
    { workload: 'J1', side: 'default', label: 'Jobs for 4 workers', isInReadme: true },
  ],
  'Many tasks in each client, which share its holds and writes': [
    { workload: 'W3', side: 'default', label: 'A lock, 4 clients of 64 tasks', isInReadme: true },
    { workload: 'W3h', side: 'default', label: 'The same, held for 1 ms', isInReadme: true },
    { workload: 'W4', side: 'default', label: 'A semaphore, 8 clients of 4 tasks', isInReadme: true },
    { workload: 'W5', side: 'default', label: 'A read-write lock, 4 clients of 16 tasks' },
    { workload: 'W7', side: 'default', label: '1,000 count-downs at once' },
    { workload: 'Q2', side: 'default', label: 'A queue, 4 clients of 16 tasks' },
    { workload: 'J2', side: 'default', label: 'Jobs, 4 workers of 16 tasks' },
  ],
};

export function chartedSides(name: string): Side[] {
  return Object.values(HEADLINES).flatMap((rows) =>
    rows.filter(({ workload }) => workload === name).map(({ side }) => side),
  );
}
