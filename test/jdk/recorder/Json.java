package recorder;

import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;

/** JSON values as maps, lists, longs, booleans and strings without escapes. */
final class Json {
  @SuppressWarnings("unchecked") static Map<String, Object> map(Object o) { return (Map<String, Object>) o; }
  @SuppressWarnings("unchecked") static List<Object> list(Object o) { return o == null ? List.of() : (List<Object>) o; }

  static String json(Object o) {
    if (o instanceof String s) return '"' + s + '"';
    if (o instanceof List<?> l) return l.stream().map(Json::json).collect(Collectors.joining(",", "[", "]"));
    if (o instanceof Map<?, ?> m)
      return m.entrySet().stream().map(e -> json(e.getKey()) + ":" + json(e.getValue())).collect(Collectors.joining(",", "{", "}"));
    return String.valueOf(o);
  }
}
