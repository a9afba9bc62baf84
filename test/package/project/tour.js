/** A little of each part of the library. It loads nothing, so that each program can bring the library in its own way. */
module.exports = async function tour(library, connect) {
  const { AtomicReference, BlockingQueue, CountDownLatch, CyclicBarrier, ReentrantLock, Semaphore, Task } =
    library;
  const clients = [await connect(), await connect()];
  const [a, b] = clients;
  const onBoth = (use) => Promise.all(clients.map(use));
  const first = (stream) => new Promise((next, error) => stream.subscribe({ next, error }));
  const root = await a.create('/tour-', '', { mode: 'persistentSequential' });
  const seen = {};
  try {
    const [lock, rival] = clients.map((zk) => new ReentrantLock(zk, `${root}/lock`));
    seen.count = 0;
    const increment = async () => {
      const { count } = seen;
      await a.exists('/');
      seen.count = count + 1;
    };
    await Promise.all([lock, rival, lock, rival, lock, rival].map((each) => each.withLock(increment)));

    seen.reentered = await lock.withLock(async () => {
      await a.exists('/');
      return await lock.withLock(() => lock.getHoldCount());
    });
    seen.reenteredInTask = await Task.run(async () => {
      await lock.lock();
      const count = await lock.withLock(() => lock.getHoldCount());
      await lock.unlock();
      return count;
    });
    await lock.withLock(async () => {
      const error = await rival.withLock(() => {}, { timeout: 0 }).catch((error) => error);
      seen.error = [error.name, error.code, error instanceof library.TimeoutError, error instanceof Error];
    });
    seen.refusal = await a.delete(`${root}/missing`).catch(({ name, code }) => [name, code]);

    seen.permits = await onBoth((zk, i) => new Semaphore(zk, `${root}/permits`, 2).withPermits(2, () => i));
    seen.arrivals = (await onBoth((zk) => new CyclicBarrier(zk, `${root}/barrier`, 2).await())).sort(
      (x, y) => x - y,
    );
    await onBoth(async (zk) => {
      const latch = new CountDownLatch(zk, `${root}/latch`, 2);
      await Promise.all([latch.await(), latch.countDown()]);
    });
    const [putter, taker] = clients.map((zk) => new BlockingQueue(zk, `${root}/queue`));
    [seen.item] = await Promise.all([taker.take(), putter.put({ list: [1] })]);
    const reference = new AtomicReference(b, `${root}/reference`, { list: [1] });
    seen.swapped = await reference.compareAndSet(await reference.get(), { list: [2] });
    seen.value = await reference.get();
    seen.state = (await first(lock.state$)).holders;
    seen.children = await first(library.watchChildren(b, `${root}/missing`));
  } finally {
    await onBoth((zk) => zk[Symbol.asyncDispose]());
  }
  return seen;
};
