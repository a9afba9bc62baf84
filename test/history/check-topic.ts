/** The checks of one topic. Every message is unique. */
import { mayHaveHappened, only, succeeded, type Operation, type Violation } from './history.js';

export function* checkTopic(operations: readonly Operation[]): Iterable<Violation> {
  const wrong = (message: string) => ({ check: 'topic', message });
  const publishes = only(operations, 'publish').filter(mayHaveHappened);
  const byMessage = new Map(publishes.map((publish) => [publish.message, publish]));
  const successors = new Map<string, string>();
  for (const { call, start, output } of only(operations, 'listen').filter(succeeded)) {
    const messages = output as string[];
    const heard = new Set(messages);
    if (heard.size < messages.length) yield wrong(`${call} got a message twice: ${messages.join(', ')}`);
    for (const [i, message] of messages.entries()) {
      if (!byMessage.has(message)) yield wrong(`${call} got ${message}, never published`);
      const next = messages[i + 1];
      if (next === undefined) continue;
      if ((successors.get(message) ?? next) !== next)
        yield wrong(`${call} got ${next} after ${message}, and another got ${successors.get(message)}`);
      successors.set(message, next);
    }
    const lastStart = byMessage.get(messages.at(-1)!)?.start ?? -1;
    const missed = publishes.find(
      (each) => succeeded(each) && each.start > start && each.end < lastStart && !heard.has(each.message),
    );
    if (missed) yield wrong(`${call} missed ${missed.message}`);
  }
}
