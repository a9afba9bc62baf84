/** A client that holds, or waits for, a lock or permits. */
export interface Participant {
  /** The `name` of its client. For another library's contender it is the node's data, or else the node's name. */
  readonly name: string;
  /** When it joined the line, on the ensemble's clock. */
  readonly since: Date;
  /** What it holds or wants. */
  readonly mode: 'exclusive' | 'shared' | 'permits';
  /** How many permits, when `mode` is `'permits'`. */
  readonly permits?: number;
  /** The `label` of its call. A hold that has none shows its Task's name here, once it has lasted a second. */
  readonly label?: string;
  /** The name of its machine. Other libraries and the first release give none. */
  readonly host?: string;
  /** The id of its process, wherever there is a `host`. */
  readonly pid?: number;
}
