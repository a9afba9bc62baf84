package recorder;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;

/** A JSON array of scenarios, laid out for line-by-line comparison. */
final class ScenarioFile {
  static List<Map<String, Object>> read(String file) throws IOException {
    return Json.list(new JsonParser(Files.readString(Path.of(file))).value()).stream().map(Json::map).toList();
  }

  static void write(String file, List<String> formatted) throws IOException {
    Files.writeString(Path.of(file), "[\n" + String.join(",\n", formatted) + "\n]\n");
  }

  /** The header on one line, then one step a line. */
  static String format(Map<String, Object> scenario) {
    Map<String, Object> header = new LinkedHashMap<>(scenario);
    String steps = Json.list(header.remove("steps")).stream().map(s -> "\n " + Json.json(s)).collect(Collectors.joining(","));
    String head = Json.json(header);
    return head.substring(0, head.length() - 1) + ",\"steps\":[" + steps + "]}";
  }
}
