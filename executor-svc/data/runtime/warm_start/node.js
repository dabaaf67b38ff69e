// Starts Node ahead of a run, and then lets it load the program as `node FILE` would.
//
// Usage: node [OPTION...] --require node.js /.glovebox/standby

const fs = require("node:fs");
const Module = require("node:module");
const path = require("node:path");

const PLACEHOLDER = "/.glovebox/standby";
const WORK_DIR = "/work";
const REQUESTS = 3;
const REPLIES = 4;
/** These count from the start of the process, and nothing can set them back. */
const CLOCKS = /performance|perf_hooks|uptime/;
/** A larger program is not searched for those, and starts anew. */
const MAX_FILES = 200;
const MAX_SOURCE_BYTES = 1 << 20;

/**
 * Whether a new process for `entry` would be in the state that we are in.
 * @param {string} entry
 */
function canRun(entry) {
  let files = [entry];
  if (entry.startsWith(`${WORK_DIR}/`)) {
    const names = fs.readdirSync(WORK_DIR, { recursive: true, encoding: "utf8" });
    // Node has already looked for that file, and remembers that there was none.
    if (names.length > MAX_FILES || names.includes("package.json")) return false;
    const scripts = names.filter((name) => /\.[cm]?js$/.test(name));
    files = [entry, ...scripts.map((name) => path.join(WORK_DIR, name))];
  }
  let bytes = 0;
  return files.every((file) => {
    const stats = fs.statSync(file, { throwIfNoEntry: false });
    bytes += stats?.size ?? 0;
    return stats?.isFile() && bytes <= MAX_SOURCE_BYTES &&
      !CLOCKS.test(fs.readFileSync(file, "latin1"));
  });
}

function standBy() {
  // Node loads these at a program's first output.
  require("node:net");
  require("node:tty");
  fs.writeSync(REPLIES, "r");
  const argv = fs.readFileSync(REQUESTS, "utf8").split("\0");
  const options = process.execArgv.slice(0, -2);
  const ours = [process.argv0, ...options];
  const [name, ...args] = argv.slice(ours.length);
  const entry = path.resolve(name ?? "");
  const isSame = ours.every((word, index) => word === argv[index]);
  if (!isSame || !name || name.startsWith("-") || !canRun(entry)) {
    process.exit(1);
  }
  fs.writeSync(REPLIES, "a");
  fs.closeSync(REQUESTS);
  fs.closeSync(REPLIES);

  process.execArgv = options;
  process.argv.splice(1, 1, entry, ...args);
  delete require.cache[__filename];
  // Node calls this next, with the placeholder. A bound function adds no frame to stack traces.
  const original = Object.getOwnPropertyDescriptor(Module, "runMain") ?? {};
  Object.defineProperty(Module, "runMain", {
    configurable: true,
    get() {
      Object.defineProperty(Module, "runMain", original);
      return original.value.bind(Module, entry);
    },
  });
}

// A worker thread loads this file again.
if (process.argv[1] === PLACEHOLDER) standBy();
