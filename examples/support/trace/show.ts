/** `--trace` and `--tree`: runs a program, and then prints its output with what its clients did in between. */
import { format, styleText } from 'node:util';
import { Journal } from './journal.js';
import { narrate, type Line } from './narration.js';

export interface View {
  /** Whether to draw the znodes after each step. */
  readonly tree?: boolean | undefined;
  /** Whether to show the middle of a long stretch too. */
  readonly full?: boolean | undefined;
}

/** How many steps are shown at each end of a long stretch between two lines of output. */
const SHOWN = { first: 60, last: 15 };

const LEGEND = `The program's own lines start at the margin. Between them is what each client did:
  >  a request to ZooKeeper, then => and the answer     !  a watch that fires, which it does only once
An ephemeral node goes with its client's session, and ZooKeeper numbers a sequential one.
Names with ~ are a primitive's own. Ids, heartbeats and the library's bookkeeping are left out.
`;

const paint = (style: 'bold' | 'dim' | 'yellow' | 'cyan', text: string): string =>
  process.stdout.isTTY && process.stdout.hasColors() ? styleText(style, text) : text;

export async function showTrace(view: View, program: () => Promise<unknown>): Promise<void> {
  using journal = new Journal();
  const { log } = console;
  const print = (): void => {
    console.log = log;
    process.off('exit', print);
    console.log([LEGEND, ...render(narrate(journal.entries), view)].join('\n'));
  };
  console.log = (...args: unknown[]) => journal.output(format(...args));
  // Ctrl-C ends the process before the program has settled.
  process.on('exit', print);
  await program().finally(print);
}

function render(lines: readonly Line[], view: View): string[] {
  const width = Math.max(...lines.map(({ client }) => client.length));
  const rows: string[] = [];
  let stretch: Line[] = [];
  let drawn = '';
  const tell = (part: Line[]): void => {
    let tree: readonly string[] | undefined;
    for (const [index, line] of part.entries()) {
      rows.push(...rowsOf(line, width));
      tree = line.tree ?? tree;
      // A step is a client's successive requests.
      const next = part[index + 1];
      const goesOn = next?.client === line.client && next.is === 'request';
      if (!view.tree || !tree || goesOn || tree.join('\n') === drawn) continue;
      drawn = tree.join('\n');
      const margin = `  │ ${' '.repeat(width + 6)}`;
      rows.push(
        '  │',
        ...(tree.length > 0 ? tree : ['(no znodes)']).map((row) => margin + paint('cyan', row)),
        '  │',
      );
    }
  };
  const endStretch = (): void => {
    const left = stretch.length - SHOWN.first - SHOWN.last;
    if (view.full || left < SHOWN.last) tell(stretch);
    else {
      tell(stretch.slice(0, SHOWN.first));
      rows.push('  ┊', `  ┊ ${left} more lines, which --full shows`, '  ┊');
      tell(stretch.slice(-SHOWN.last));
    }
    stretch = [];
  };
  for (const line of lines) {
    if (line.is !== 'output') stretch.push(line);
    else {
      endStretch();
      rows.push(paint('bold', line.texts[0]!));
    }
  }
  endStretch();
  return rows;
}

function rowsOf({ is, client, texts, answer }: Line, width: number): string[] {
  const row = (name: string, text: string): string => `  │ ${name.padEnd(width)}  ${text}`;
  if (is === 'call') return [row(client, `calls ${texts[0]}`)];
  if (is === 'note') return [row(client, texts[0]!)];
  if (is === 'event') return [row(client, paint('yellow', `  ! watch fires: ${texts[0]}`))];
  const result = answer === undefined ? '' : `  => ${answer}`;
  if (texts.length === 1) return [row(client, paint('dim', `  > ${texts[0]}${result}`))];
  const steps = texts.map((text) => row('', paint('dim', `      ${text}`)));
  return [row(client, paint('dim', `  > in one transaction${result}`)), ...steps];
}
