/** Results go to stdout as Markdown, and progress to stderr. */

export function progress(message: string): void {
  console.error(`[${(performance.now() / 1000).toFixed(0).padStart(3)} s] ${message}`);
}

/** Three significant digits, or all those of the whole part. */
export function figure(value: number): string {
  const digits = Math.abs(value) >= 100 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 };
  return value.toLocaleString('en-US', digits);
}

/** A ratio, to two significant digits or all those of the whole part. */
export function multiple(ratio: number): string {
  return `${ratio >= 9.95 ? figure(Math.round(ratio)) : ratio.toFixed(ratio >= 0.995 ? 1 : 2)}x`;
}

export function list(lines: readonly string[]): string {
  return lines.map((line) => `- ${line}`).join('\n');
}

/** With no rows, it is empty. */
export function table(head: readonly string[], rows: readonly (readonly string[])[]): string {
  if (rows.length === 0) return '';
  const widths = head.map((title, i) => Math.max(3, title.length, ...rows.map((row) => row[i]!.length)));
  const line = (cells: readonly string[]): string =>
    `| ${cells.map((cell, i) => cell.padEnd(widths[i]!)).join(' | ')} |`;
  return [head, widths.map((width) => '-'.repeat(width)), ...rows].map(line).join('\n');
}

export function printSection(title: string, block: string): void {
  console.log(`## ${title}\n\n${block}\n`);
}
