package recorder;

import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** Reads the subset of JSON that Json writes. */
final class JsonParser {
  final String text;
  int at;

  JsonParser(String text) { this.text = text; }

  boolean take(String token) {
    while (at < text.length() && Character.isWhitespace(text.charAt(at))) at++;
    if (!text.startsWith(token, at)) return false;
    at += token.length();
    return true;
  }

  void need(String token) {
    if (!take(token)) throw new BadScenario("expected " + token + " at offset " + at);
  }

  Object value() {
    if (take("null")) return null;
    if (take("true")) return true;
    if (take("false")) return false;
    if (take("\"")) {
      String s = text.substring(at, text.indexOf('"', at));
      if (s.contains("\\")) throw new BadScenario("escape in the string at offset " + at);
      at += s.length() + 1;
      return s;
    }
    if (take("[")) {
      List<Object> items = new ArrayList<>();
      if (take("]")) return items;
      do items.add(value()); while (take(","));
      need("]");
      return items;
    }
    if (take("{")) {
      Map<String, Object> fields = new LinkedHashMap<>();
      if (take("}")) return fields;
      do {
        String key = (String) value();
        need(":");
        fields.put(key, value());
      } while (take(","));
      need("}");
      return fields;
    }
    int start = at;
    while (at < text.length() && (text.charAt(at) == '-' || Character.isDigit(text.charAt(at)))) at++;
    if (at == start) throw new BadScenario("expected a value at offset " + at);
    return Long.parseLong(text.substring(start, at));
  }
}
