// Usage: node compile-typescript.js BUILD_DIR ENTRY [ESBUILD_ARGUMENT...]
//
// Bundles a TypeScript program as CommonJS, where both `import` and `require.main` work, or as an
// ES module if it needs top-level `await` or `import.meta`. Types are removed, not checked.

const { spawnSync } = require("node:child_process");
const fs = require("node:fs");

const [build, entry, ...extra] = process.argv.slice(2);
const REQUIRE =
  'globalThis.require = process.getBuiltinModule("module").createRequire("/work/");';

/**
 * @param {"commonjs" | "module"} type
 * @param {string[]} flags
 */
function bundle(type, flags) {
  fs.writeFileSync(`${build}/package.json`, JSON.stringify({ type }));
  const common = [
    "--bundle",
    "--platform=node",
    `--target=node${process.versions.node}`,
    "--sourcemap=inline",
    "--log-level=warning",
    `--outfile=${build}/main.js`,
  ];
  return spawnSync("esbuild", [entry, ...common, ...flags, ...extra], {
    maxBuffer: 64 << 20,
  });
}

let result = bundle("commonjs", [
  "--format=cjs",
  "--log-override:empty-import-meta=error",
]);
if (result.status !== 0) {
  result = bundle("module", ["--format=esm", `--banner:js=${REQUIRE}`]);
}
process.stderr.write(result.stderr ?? `${result.error}\n`);
process.exitCode = result.status ?? 1;
