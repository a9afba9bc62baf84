// Each watchman goes by a timer of their own, as replicas do with setInterval. Each round should be made once.
import java.util.List;
import java.util.Timer;
import java.util.TimerTask;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;

class Executors {
  static ScheduledExecutorService newScheduledThreadPool(int threads) {
    return new ScheduledExecutorService(Stream.generate(Timer::new).limit(threads).toList());
  }
}

record ScheduledExecutorService(List<Timer> timers) {
  ScheduledFuture<?> scheduleAtFixedRate(Runnable job, long delay, long period, TimeUnit unit) {
    for (Timer timer : timers) {
      var task = new TimerTask() { public void run() { job.run(); } };
      timer.scheduleAtFixedRate(task, unit.toMillis(delay), unit.toMillis(period));
    }
    return interrupt -> { shutdown(); return true; };
  }

  void shutdown() { timers.forEach(Timer::cancel); }
}

interface ScheduledFuture<T> {
  boolean cancel(boolean interrupt);
}
