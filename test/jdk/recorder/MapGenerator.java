package recorder;

import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.SplittableRandom;

/** No call on a map blocks, so its steps need not look at the run. Keys and values are few, so that they meet. */
final class MapGenerator {
  final Random random;

  MapGenerator(Random random) { this.random = random; }

  static Map<String, Object> scenario(long seed, int index) throws Exception {
    var generator = new MapGenerator(new Random(new SplittableRandom(seed * 1_000_003 + index).nextLong()));
    try (Run run = new Run(String.format("ConcurrentMap/random-%d-%02d", seed, index), "ConcurrentMap", List.of(), false)) {
      for (int left = 15 + generator.random.nextInt(16); left > 0; left--) run.step(generator.next());
      return run.result();
    }
  }

  Call next() {
    // No two of these share a bin, which decides whether the JDK notices a recursive update.
    Object key = seldomNull(pick("a", "a", "a", "bb", "ccd"));
    return switch (random.nextInt(16)) {
      case 0 -> call(pick("get", "get", "containsKey"), key);
      case 1 -> call("getOrDefault", key, value());
      case 2, 3 -> call("put", key, value());
      case 4 -> call("putIfAbsent", key, value());
      case 5 -> call("remove", key);
      case 6 -> call("remove", key, value());
      case 7 -> call("replace", key, value());
      case 8, 9 -> call("replace", key, value(), value());
      case 10, 11 -> call(pick("compute", "computeIfPresent"), key, seldomNull(pick("addLength", "addLength", "same", "null", "throw")));
      case 12 -> call("merge", key, value(), seldomNull(pick("subtract", "subtract", "null", "throw")));
      case 13, 14 -> call("computeIfAbsent", key, seldomNull(pick("length", "length", "throw", "recursive")));
      default -> call(pick("size", "size", "isEmpty", "clear"));
    };
  }

  Call call(String op, Object... args) { return new Call(pick("A", "B", "C"), op, Arrays.asList(args), false); }
  Object value() { return seldomNull(pick(0L, 1L, 1L, 2L)); }
  Object seldomNull(Object o) { return random.nextInt(30) == 0 ? null : o; }
  @SafeVarargs final <T> T pick(T... options) { return options[random.nextInt(options.length)]; }
}
