/** Lets a reader stop early, as `head` does. The program then runs to its end unheard, and so stops what it started. */
export function allowClosedPipe(): void {
  process.stdout.on('error', (error: NodeJS.ErrnoException) => {
    if (error.code !== 'EPIPE') throw error;
  });
}
