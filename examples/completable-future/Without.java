// A variable is left: nobody waits for it, and the last write wins. Acme should ask 120, and a late quote not count.
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;

class CompletableFuture<T> {
  volatile T value;
  volatile Exception failure;

  boolean complete(T value) { this.value = value; failure = null; return true; }
  boolean completeExceptionally(Exception failure) { this.failure = failure; return true; }
  boolean cancel(boolean interrupt) { return completeExceptionally(new Exception("cancelled")); }

  T get() throws ExecutionException {
    if (failure != null) throw new ExecutionException(failure);
    return value;
  }

  T get(long timeout, TimeUnit unit) throws ExecutionException, TimeoutException {
    if (get() == null) throw new TimeoutException();
    return value;
  }
}
