// A list of jobs is left, and nothing marks one as taken, so both clerks do it. Three letters should be read.
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.Future;
import java.util.concurrent.locks.LockSupport;

class Executors {
  static ExecutorService newFixedThreadPool(int threads) {
    var service = new ExecutorService();
    for (int i = 0; i < threads; i++) new Thread(service::work).start();
    return service;
  }
}

class ExecutorService {
  final List<Runnable> jobs = new CopyOnWriteArrayList<>();
  volatile boolean isShutDown;

  <T> Future<T> submit(Callable<T> job) {
    var result = new CompletableFuture<T>();
    jobs.add(() -> {
      if (result.isDone()) return;
      try { result.complete(job.call()); } catch (Exception error) { result.completeExceptionally(error); }
    });
    return result;
  }

  void work() {
    for (; !isShutDown; LockSupport.parkNanos(10_000_000)) jobs.forEach(Runnable::run);
  }

  void shutdown() { isShutDown = true; }
}
