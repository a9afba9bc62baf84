// Every third arrival prints the scores, but nobody waits. They should read 1 2 3, then 2 4 6, then 3 6 9.
class CyclicBarrier {
  final int parties;
  final Runnable action;
  int arrivals;

  CyclicBarrier(int parties, Runnable action) {
    this.parties = parties;
    this.action = action;
  }

  synchronized void await() {
    if (++arrivals % parties == 0) action.run();
  }
}
