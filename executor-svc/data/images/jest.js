#!/usr/bin/env node
// Runs Jest in one process, with or without a package.json. Arguments go to Jest.

const fs = require("node:fs");

const given = process.argv.slice(2);
const gives = (/** @type {RegExp} */ option) => given.some((word) => option.test(word));
const defaults = ["--watchman=false"];

// Workers would not fit in a sandbox's memory.
if (!gives(/^(-i|--runInBand|-w|--maxWorkers)/)) {
  defaults.push("--runInBand");
}
// A project's own Babel presets are not in the image.
if (!gives(/^--transform(=|$)/)) {
  const transform = { "\\.[cm]?[jt]sx?$": "/opt/glovebox/jest-transform.js" };
  defaults.push(`--transform=${JSON.stringify(transform)}`);
}
const isConfigured = fs
  .readdirSync(".")
  .some((name) => /^(package\.json|jest\.config\.\w+)$/.test(name));
if (!isConfigured && !gives(/^(-c|--config)(=|$)/)) {
  defaults.push(`--config=${JSON.stringify({ rootDir: process.cwd() })}`);
}

process.env.NODE_ENV ??= "test";
require("jest-cli").run([...defaults, ...given]);
