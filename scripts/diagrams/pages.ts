import { readFileSync } from 'node:fs';

const DIAGRAM = /(?<=^```mermaid\n)sequenceDiagram[^]*?(?=\n```$)/m;

/** The page of a scene, the diagram that it has now, and its text with another. */
export function pageOf(scene: string): { file: string; diagram: string; with(diagram: string): string } {
  const file = `docs/${scene}.md`;
  const text = readFileSync(file, 'utf8');
  const [diagram] = DIAGRAM.exec(text) ?? [];
  if (diagram === undefined) throw new Error(`${file} has no sequence diagram`);
  return { file, diagram, with: (next) => text.replace(DIAGRAM, () => next) };
}
