// Runs a session's JavaScript snippets in one global scope, as a notebook does.
//
// Descriptor 3 brings one JSON request a line. Descriptor 4 takes one JSON reply a line: parts of
// displays, and then the snippet's exit code. Snippets go through the inspector's REPL mode, which
// allows top-level `await` and declaring a `let` or `const` again.

const fs = require("node:fs");
const { Session } = require("node:inspector/promises");
const { createRequire } = require("node:module");
const net = require("node:net");
const readline = require("node:readline");
const util = require("node:util");
const vm = require("node:vm");

/** @typedef {{code: string, path: string, args: string[], env: Record<string, string>, cwd?: string}} Request */
/** @typedef {Record<string, any>} Node A node of acorn's syntax tree. */

const DISPLAY_PART_BYTES = 32 * 1024;
/** What a snippet's run waits for. Servers and sockets stay open for later runs. */
const AWAITED = /^(Timeout|Immediate|ProcessWrap|.*Req.*|ConnectWrap)$/;
const INTERRUPTED = 130;
const STILL_WAITING =
  "glovebox: the snippet was waiting for a timer, a request or a child process. " +
  "Call .unref() on a timer or a process to leave it running.\n";
const WORK = "/work";

const inspector = new Session();
/** What the snippets' side and ours both reach. */
const shared = { load: importerIn(WORK), value: /** @type {unknown} */ (undefined) };
let count = 0;
/** @type {(exitCode: number) => void} */
let abort = () => {};

/** Thrown by `process.exit`, which ends the snippet and not the session. */
class Exit {
  /** @param {number} code */
  constructor(code) {
    this.code = code;
  }
}

async function serve() {
  inspector.connect();
  Object.defineProperty(globalThis, "__glovebox", { value: shared });
  Object.assign(globalThis, { require: createRequire(`${WORK}/`), module: { exports: {} } });
  // Loading a module this way prints a warning about our own means, once.
  const emitWarning = process.emitWarning;
  process.emitWarning = () => {};
  await shared.load("node:path");
  process.emitWarning = emitWarning;
  process.exit = (code) => {
    throw new Exit(Number(code ?? process.exitCode ?? 0));
  };
  process.on("uncaughtException", (error) => abort(report(error)));
  process.on("SIGINT", () => abort(INTERRUPTED));
  const input = new net.Socket({ fd: 3, readable: true, writable: false });
  for await (const line of readline.createInterface({ input })) {
    const exitCode = await run(JSON.parse(line));
    reply({ exit_code: exitCode & 0xff });
  }
}

/** @param {Request} request */
async function run({ code, path, args, env: given, cwd }) {
  const name = path || `snippet-${++count}`;
  const env = cwd ? { PWD: cwd, ...given } : given;
  const overridden = Object.keys(env).map((key) => ({ key, value: process.env[key] }));
  Object.assign(process.env, env);
  process.argv = [process.argv[0], name, ...args];
  process.exitCode = undefined;
  renewStdin();
  let ended = false;
  let waiting = false;
  let leave = () => {};
  const exitCode = await new Promise((resolve) => {
    abort = resolve;
    const finish = async () => {
      if (cwd) {
        leave = enter(cwd);
      }
      const earlier = awaitedCount();
      await evaluate(code || fs.readFileSync(`${WORK}/${path}`, "utf8"), name);
      waiting = true;
      do {
        await new Promise((wake) => setTimeout(wake, 1));
        await new Promise(setImmediate);
      } while (!ended && awaitedCount() > earlier);
      waiting = false;
      return Number(process.exitCode ?? 0);
    };
    finish().then(resolve, (error) => resolve(report(error)));
  });
  ended = true;
  leave();
  if (waiting && exitCode === INTERRUPTED) {
    process.stderr.write(STILL_WAITING);
  }
  for (const { key, value } of overridden) {
    delete process.env[key];
    Object.assign(process.env, value === undefined ? {} : { [key]: value });
  }
  return exitCode;
}

/**
 * Moves to a directory, from which `require` and `import` then start. Gives the way back.
 * @param {string} directory
 */
function enter(directory) {
  let earlier = WORK;
  try {
    earlier = process.cwd();
  } catch {
    // It has been deleted.
  }
  process.chdir(directory);
  const { load } = shared;
  const usual = Reflect.get(globalThis, "require");
  Object.assign(globalThis, { require: createRequire(`${directory}/`) });
  shared.load = importerIn(directory);
  return () => {
    Object.assign(globalThis, { require: usual });
    shared.load = load;
    try {
      process.chdir(earlier);
    } catch {
      process.chdir(WORK);
    }
  };
}

/** @param {string} directory */
function importerIn(directory) {
  return vm.runInThisContext("(name) => import(name)", {
    filename: `${directory}/snippet.js`,
    importModuleDynamically: vm.constants.USE_MAIN_CONTEXT_DEFAULT_LOADER,
  });
}

/**
 * @param {string} source
 * @param {string} name
 */
async function evaluate(source, name) {
  const expression = `${rewriteImports(source)}\n//# sourceURL=${encodeURI(name)}`;
  const options = { expression, replMode: true, awaitPromise: true, objectGroup: "snippet" };
  // Node's types do not know `replMode`.
  const known = /** @type {import("node:inspector").Runtime.EvaluateParameterType} */ (options);
  const { result, exceptionDetails } = await inspector.post("Runtime.evaluate", known);
  const value = await localValue(result);
  if (exceptionDetails) {
    throw value.inner;
  }
  const settled = await value.inner;
  if (settled !== undefined) {
    display("text/plain", Buffer.from(util.inspect(settled, { depth: 4 })));
  }
}

/**
 * Turns the inspector's description of a value into the value, boxed so that it is not awaited.
 * @param {import("node:inspector").Runtime.RemoteObject} remote
 */
async function localValue({ objectId, value, unserializableValue }) {
  const { result } = await inspector.post("Runtime.evaluate", { expression: "__glovebox" });
  await inspector.post("Runtime.callFunctionOn", {
    objectId: result.objectId,
    functionDeclaration: "function (value) { this.value = value }",
    arguments: [{ objectId, value, unserializableValue }],
  });
  await inspector.post("Runtime.releaseObjectGroup", { objectGroup: "snippet" });
  return { inner: shared.value };
}

/**
 * A script has no `import`, so declarations become awaited loads, on the same lines.
 * @param {string} source
 */
function rewriteImports(source) {
  if (!/\bimport\b/.test(source)) {
    return source;
  }
  /** @type {{start: number, end: number, text: string}[]} */
  const edits = [];
  try {
    const options = { ecmaVersion: "latest", allowImportExportEverywhere: true };
    const tree = require("acorn").parse(source, { ...options, allowAwaitOutsideFunction: true });
    require("acorn-walk").simple(tree, {
      /** @param {Node} node */
      ImportExpression({ start }) {
        edits.push({ start, end: start + "import".length, text: "__glovebox.load" });
      },
      /** @param {Node} node */
      ImportDeclaration(node) {
        const lines = source.slice(node.start, node.end).replace(/[^\n]/g, "");
        edits.push({ start: node.start, end: node.end, text: asLoad(node) + lines });
      },
    });
  } catch {
    // The engine will say what is wrong with it.
    return source;
  }
  edits.sort((a, b) => b.start - a.start);
  return edits.reduce((all, { start, end, text }) => all.slice(0, start) + text + all.slice(end), source);
}

/** @param {Node} declaration */
function asLoad({ source, specifiers }) {
  const loaded = `(await __glovebox.load(${source.raw}))`;
  const bindings = specifiers.map((/** @type {Node} */ { type, imported, local }) => {
    const member = JSON.stringify(imported?.name ?? imported?.value ?? "default");
    return `${local.name} = ${loaded}${type === "ImportNamespaceSpecifier" ? "" : `[${member}]`}`;
  });
  return bindings.length ? `var ${bindings.join(", ")};` : `void ${loaded};`;
}

/** Each run has a stdin of its own, on the same descriptor. */
function renewStdin() {
  /** @type {fs.ReadStream | undefined} */
  let stream;
  const open = () => fs.createReadStream("", { fd: 0, autoClose: false });
  Object.defineProperty(process, "stdin", { configurable: true, get: () => (stream ??= open()) });
}

function awaitedCount() {
  return process.getActiveResourcesInfo().filter((kind) => AWAITED.test(kind)).length;
}

/**
 * Prints what was thrown, and gives the exit code.
 * @param {unknown} error
 */
function report(error) {
  if (error instanceof Exit) {
    return error.code;
  }
  const ours = /\n\s+at .*(\/\.glovebox\/|node:inspector|node:internal).*?( \{)?$/gm;
  process.stderr.write(`Uncaught ${util.inspect(error).replace(ours, "$2")}\n`);
  return 1;
}

/**
 * @param {string} mediaType
 * @param {Buffer} bytes
 */
function display(mediaType, bytes) {
  for (let start = 0; start === 0 || start < bytes.length; start += DISPLAY_PART_BYTES) {
    const end = start + DISPLAY_PART_BYTES;
    const data = bytes.subarray(start, end).toString("base64");
    reply({ media_type: mediaType, data, last: end >= bytes.length });
  }
}

/** @param {object} message */
function reply(message) {
  fs.writeFileSync(4, `${JSON.stringify(message)}\n`);
}

serve();
