// Arrivals are counted, but nobody waits, so roll calls miss people. They should find 4, 4, 3, 3 and 1.
abstract class Phaser {
  int phase, parties, unarrived;

  Phaser(int parties) { this.parties = unarrived = parties; }

  protected abstract boolean onAdvance(int phase, int parties);

  synchronized void register() { parties++; unarrived++; }
  void arriveAndAwaitAdvance() { arrive(0); }
  void arriveAndDeregister() { arrive(1); }
  synchronized boolean isTerminated() { return parties == 0; }

  synchronized void arrive(int leaving) {
    parties -= leaving;
    if (--unarrived > 0) return;
    unarrived = parties;
    onAdvance(phase++, parties);
  }
}
