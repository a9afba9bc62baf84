/** A fault that the tests must notice. It replaces a text that stands once in a file under `src`. */
export interface Mutant {
  readonly name: string;
  readonly file: string;
  readonly from: string;
  readonly to: string;
  /** The test file, under `test` and without its ending, and a pattern for the names of the tests to run. */
  readonly test: string;
  readonly named: string;
}
