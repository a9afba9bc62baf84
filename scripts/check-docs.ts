/** Checks every relative link in the Markdown files, and type-checks every `ts` block as a module of its own. */
import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';

const SNIPPETS = 'temp/snippets';
const FENCED = /^ *```(\w*)\n([\s\S]*?)^ *```$/gm;

/** What a snippet may use without declaring it. */
const GLOBALS = `
declare const zk: import('zookeeper-concurrent').Client;
declare function work(...args: unknown[]): Promise<void>;
`;

function anchorsOf(file: string): string[] {
  const headings = readFileSync(file, 'utf8')
    .replace(FENCED, '')
    .matchAll(/^#+ (.*)$/gm);
  return [...headings].map(([, text]) =>
    text!
      .toLowerCase()
      .replace(/[^\w\- ]/g, '')
      .replaceAll(' ', '-'),
  );
}

function brokenLinks(file: string, text: string): string[] {
  const targets = [...text.replace(FENCED, '').matchAll(/\]\(([^)\s]+)\)/g)].map(([, target]) => target!);
  return targets.filter((target) => {
    if (/^[a-z]+:/.test(target)) return false;
    const [path, anchor] = target.split('#');
    const linked = path ? join(dirname(file), path) : file;
    return !existsSync(linked) || (anchor !== undefined && !anchorsOf(linked).includes(anchor));
  });
}

const files = execFileSync('git', ['ls-files', '--cached', '--others', '--exclude-standard', '*.md', ':!etc'])
  .toString()
  .trim()
  .split('\n');
rmSync(SNIPPETS, { recursive: true, force: true });
mkdirSync(SNIPPETS, { recursive: true });
writeFileSync(`${SNIPPETS}/globals.d.ts`, GLOBALS);
const config = {
  extends: '../../tsconfig.json',
  compilerOptions: { noUnusedLocals: false, noUnusedParameters: false },
};
writeFileSync(
  `${SNIPPETS}/tsconfig.json`,
  JSON.stringify({ ...config, include: ['.', '../../src/**/*.d.ts'] }),
);

let snippets = 0;
let broken = 0;
for (const file of files) {
  const text = readFileSync(file, 'utf8');
  for (const target of brokenLinks(file, text)) console.error(`${file}: broken link ${++broken}: ${target}`);
  for (const { 1: language, 2: code, index } of text.matchAll(FENCED)) {
    if (language !== 'ts') continue;
    const line = text.slice(0, index).split('\n').length;
    writeFileSync(`${SNIPPETS}/${file.replaceAll('/', '_')}_line${line}.ts`, `${code}\nexport {};\n`);
    snippets++;
  }
}
const { status } = spawnSync('npx', ['tsc', '-p', SNIPPETS], { stdio: 'inherit' });
console.log(
  `${files.length} pages, ${broken} broken links; ${snippets} snippets, ${status === 0 ? 'no' : 'some'} type errors`,
);
process.exitCode = broken === 0 && status === 0 ? 0 : 1;
