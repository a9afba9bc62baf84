package recorder;

/** A mistake in a scenario, as opposed to an exception from the class under study. */
@SuppressWarnings("serial")
final class BadScenario extends RuntimeException {
  BadScenario(String message) { super(message); }
}
