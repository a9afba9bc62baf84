package recorder;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;

/**
 * Runs scenarios on the real java.util.concurrent classes. ../README.md has the format and the commands.
 *
 * <p>record and generate keep a scenario only if three runs agree, and so does a fourth in which
 * every blocked thread is woken spuriously after every step.
 */
public final class Recorder {
  /** The only tag given in the input; the others are derived from the run. */
  static final String QUIRK = "jdk-quirk";

  public static void main(String[] argv) throws Exception {
    String command = argv.length == 0 ? "" : argv[0];
    int problems;
    if (command.equals("record") && argv.length == 3) {
      List<Map<String, Object>> recorded = new ArrayList<>();
      for (var scenario : ScenarioFile.read(argv[1])) recorded.add(replay(scenario, false));
      problems = writeStable(recorded, argv[2]);
    } else if (command.equals("generate") && argv.length >= 4) {
      List<Map<String, Object>> generated = new ArrayList<>();
      for (String primitive : argv.length > 4 ? List.of(argv).subList(4, argv.length) : Generator.PRIMITIVES)
        for (int i = 0; i < Integer.parseInt(argv[2]); i++)
          generated.add(Generator.scenario(primitive, Long.parseLong(argv[1]), i));
      problems = writeStable(generated, argv[3]);
    } else if (command.equals("generate-map") && argv.length == 4) {
      List<Map<String, Object>> generated = new ArrayList<>();
      for (int i = 0; i < Integer.parseInt(argv[2]); i++) generated.add(MapGenerator.scenario(Long.parseLong(argv[1]), i));
      problems = writeStable(generated, argv[3]);
    } else if (command.equals("barging") && argv.length == 4) {
      List<Map<String, Object>> generated = new ArrayList<>();
      for (int i = 0; i < Integer.parseInt(argv[2]); i++) generated.add(BargingGenerator.scenario(Long.parseLong(argv[1]), i));
      problems = writeStable(generated, argv[3]);
    } else if (command.equals("check") && argv.length > 1) {
      problems = 0;
      for (String file : Arrays.copyOfRange(argv, 1, argv.length)) {
        var scenarios = ScenarioFile.read(file);
        int same = 0;
        for (var scenario : scenarios) if (agrees(scenario, false)) same++;
        System.out.printf("%s: %d of %d agree on Java %s%n", file, same, scenarios.size(), Runtime.version());
        problems += scenarios.size() - same;
      }
    } else {
      System.err.println("usage: record IN OUT | generate SEED COUNT OUT [PRIMITIVE...] | generate-map SEED COUNT OUT | barging SEED COUNT OUT | check FILE...");
      problems = 1;
    }
    System.exit(problems == 0 ? 0 : 1);
  }

  static Map<String, Object> replay(Map<String, Object> scenario, boolean spurious) throws Exception {
    try (Run run = new Run((String) scenario.get("name"), (String) scenario.get("primitive"), Json.list(scenario.get("args")), spurious)) {
      if (Json.list(scenario.get("tags")).contains(QUIRK)) run.tags.add(QUIRK);
      for (Object item : Json.list(scenario.get("steps"))) {
        var step = Json.map(item);
        run.step(new Call((String) step.get("actor"), (String) step.get("op"), Json.list(step.get("args")), step.containsKey("preInterrupted")));
      }
      return run.result();
    }
  }

  static boolean agrees(Map<String, Object> scenario, boolean spurious) throws Exception {
    String difference;
    try {
      String[] was = ScenarioFile.format(scenario).split("\n"), now = ScenarioFile.format(replay(scenario, spurious)).split("\n");
      int line = Arrays.mismatch(was, now);
      if (line < 0) return true;
      difference = "\n  recorded " + was[line] + "\n  observed " + now[line];
    } catch (BadScenario e) {
      difference = " " + e.getMessage();
    }
    System.err.println("DIFFERS " + scenario.get("name") + (spurious ? " (spurious wake-ups)" : "") + difference);
    return false;
  }

  /** Writes the scenarios that are repeatable, and returns how many were not. */
  static int writeStable(List<Map<String, Object>> scenarios, String file) throws Exception {
    List<String> kept = new ArrayList<>();
    for (var s : scenarios) if (agrees(s, false) && agrees(s, false) && agrees(s, true)) kept.add(ScenarioFile.format(s));
    ScenarioFile.write(file, kept);
    System.out.printf("%s: kept %d of %d%n", file, kept.size(), scenarios.size());
    return scenarios.size() - kept.size();
  }
}
