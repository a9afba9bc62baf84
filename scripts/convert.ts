/** Converts a dependency to the other kind of module. */
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { isBuiltin } from 'node:module';
import { dirname, join } from 'node:path';
import { build, type Plugin } from 'esbuild';

/** An ES module has no `require`, so each of Node's modules comes through an `import`. */
const importBuiltins: Plugin = {
  name: 'import-builtins',
  setup(build) {
    build.onResolve({ filter: /^[^.]/, namespace: 'file' }, ({ path }) =>
      isBuiltin(path) ? { path, namespace: 'builtin' } : undefined,
    );
    build.onLoad({ filter: /^/, namespace: 'builtin' }, ({ path }) => ({
      contents: `import builtin from '${path}'; module.exports = builtin;`,
    }));
  },
};

function licenceOf(folder: string): string {
  const file = readdirSync(folder).find((name) => /^licen[cs]e/i.test(name));
  if (!file) throw new Error(`${folder} has no licence to pass on`);
  const { name, version } = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'));
  return `/*! ${name} ${version}\n\n${readFileSync(join(folder, file), 'utf8')}*/\n`;
}

/** Writes one file with the module, all that it loads, and their licences. */
export async function convert(specifier: string, format: 'cjs' | 'esm', file: string): Promise<void> {
  const { outputFiles, metafile } = await build({
    entryPoints: [specifier],
    bundle: true,
    platform: 'node',
    target: 'es2023',
    format,
    plugins: format === 'esm' ? [importBuiltins] : [],
    metafile: true,
    write: false,
  });
  const packages = Object.keys(metafile.inputs).flatMap(
    (input) => /.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(input) ?? [],
  );
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, [...new Set(packages)].map(licenceOf).join('') + outputFiles[0]!.text);
}
