package recorder;

import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentMap;
import java.util.function.BiFunction;
import java.util.function.Function;

/** A map from strings to numbers. A function is given by its name, and null stands for a missing argument. */
final class MapSubject implements Subject {
  final ConcurrentMap<String, Long> map = new ConcurrentHashMap<>();
  final Runnable action;

  /** The action runs with each function of computeIfAbsent. */
  MapSubject(Runnable action) { this.action = action; }

  @Override public Object invoke(Call c) {
    boolean more = c.args().size() == (c.op().equals("replace") ? 3 : 2);
    switch (c.op()) {
      case "get": return map.get(text(c, 0));
      case "getOrDefault": return map.getOrDefault(text(c, 0), value(c, 1));
      case "containsKey": return map.containsKey(text(c, 0));
      case "put": return map.put(text(c, 0), value(c, 1));
      case "putIfAbsent": return map.putIfAbsent(text(c, 0), value(c, 1));
      case "remove": return more ? (Object) map.remove(text(c, 0), value(c, 1)) : map.remove(text(c, 0));
      case "replace": return more ? (Object) map.replace(text(c, 0), value(c, 1), value(c, 2)) : map.replace(text(c, 0), value(c, 1));
      case "compute": return map.compute(text(c, 0), remapping(text(c, 1)));
      case "computeIfPresent": return map.computeIfPresent(text(c, 0), remapping(text(c, 1)));
      case "merge": return map.merge(text(c, 0), value(c, 1), merging(text(c, 2)));
      case "computeIfAbsent": return map.computeIfAbsent(text(c, 0), mapping(text(c, 1)));
      case "size": return map.size();
      case "isEmpty": return map.isEmpty();
      case "clear": map.clear(); return null;
      default: throw c.unknown();
    }
  }

  static String text(Call c, int i) { return (String) c.args().get(i); }
  static Long value(Call c, int i) { return (Long) c.args().get(i); }

  static BiFunction<String, Long, Long> remapping(String name) {
    return name == null ? null : (key, present) -> switch (name) {
      case "addLength" -> (Long) (key.length() + (present == null ? 0 : present));
      case "same" -> present;
      default -> end(name);
    };
  }

  static BiFunction<Long, Long, Long> merging(String name) {
    return name == null ? null : (present, given) -> name.equals("subtract") ? (Long) (present - given) : end(name);
  }

  Function<String, Long> mapping(String name) {
    return name == null ? null : key -> {
      action.run();
      return switch (name) {
        case "length" -> (Long) (long) key.length();
        case "recursive" -> map.computeIfAbsent(key, inner -> 0L);
        default -> end(name);
      };
    };
  }

  static Long end(String name) {
    if (name.equals("null")) return null;
    if (name.equals("throw")) throw new RuntimeException("function");
    throw new BadScenario("unknown function " + name);
  }
}
