// A Jest reporter that reports each test on file descriptor 4. docs/languages.md describes the report.

// These are taken now, since a test may put mocks in their modules.
const { writeFileSync } = require("node:fs");
const { relative } = require("node:path");
const { stripVTControlCharacters } = require("node:util");

const DESCRIPTOR = 4;
// One more than the executor keeps, so that it can tell when a text was cut.
const MAX_TEXT = (16 << 10) + 1;
const WORK_DIR = process.cwd();
const STACK_FRAME = /^\s+at .*(:\d+|<anonymous>)\)?$/m;
const JEST_FRAME = /\n\s+at .*(\/usr\/share\/nodejs\/|node:|\(<anonymous>\)).*/g;

/**
 * @typedef {{path: string}} TestFile
 * @typedef {{ancestorTitles: string[], title: string}} Test
 * @typedef {Test & {status: string, duration?: number | null, failureMessages: string[]}} TestResult
 * @typedef {object} FileResult
 * @property {TestResult[]} testResults
 * @property {{message?: string}} [testExecError]
 * @property {string | null} [failureMessage]
 */

module.exports = class Reporter {
  /** For each file that is running, how many results of each name have been sent. */
  #sent = /** @type {Map<string, Map<string, number>>} */ (new Map());
  #finishedFiles = 0;

  onTestFileStart(/** @type {TestFile} */ file) {
    this.#sent.set(file.path, new Map());
    send("start", identify(file));
  }

  onTestCaseStart(/** @type {TestFile} */ file, /** @type {Test} */ test) {
    send("start", identify(file, test));
  }

  onTestCaseResult(/** @type {TestFile} */ file, /** @type {TestResult} */ test) {
    const [sent, { name }] = [this.#sent.get(file.path), identify(file, test)];
    sent?.set(name, (sent.get(name) ?? 0) + 1);
    sendResult(file, test);
  }

  onTestFileResult(/** @type {TestFile} */ file, /** @type {FileResult} */ result) {
    // Jest tells of skipped tests only now.
    const sent = this.#sent.get(file.path);
    for (const test of result.testResults.toSorted((a, b) => +isSkipped(a) - +isSkipped(b))) {
      const { name } = identify(file, test);
      const count = sent?.get(name) ?? 0;
      sent?.set(name, count - 1);
      if (count <= 0) {
        sendResult(file, test);
      }
    }
    if (result.testExecError) {
      const details = tidy(result.failureMessage ?? "");
      const cause = details.match(/^\s*(\w*Error: .*)/m)?.[1];
      const rest = details.replace(/^\s*● Test suite failed to run\s*/, "");
      const message = cause ?? (brief(tidy(result.testExecError.message ?? "")) || rest.split("\n")[0]);
      send("result", { ...identify(file), status: "error", message, details });
    } else {
      send("stop", identify(file));
    }
    this.#sent.delete(file.path);
    this.#finishedFiles += 1;
  }

  onRunComplete(/** @type {unknown} */ _contexts, /** @type {{numTotalTestSuites: number}} */ totals) {
    if (this.#finishedFiles < totals.numTotalTestSuites) {
      const message = `Jest stopped after ${this.#finishedFiles} of ${totals.numTotalTestSuites} files`;
      send("incomplete", { message });
    }
    send("end", {});
  }
};

function isSkipped(/** @type {TestResult} */ test) {
  return test.status !== "passed" && test.status !== "failed";
}

function identify(/** @type {TestFile} */ file, /** @type {Test | null} */ test = null) {
  const name = test ? [...test.ancestorTitles, test.title || "(unnamed)"].join(" > ") : "";
  return { suite: relative(WORK_DIR, file.path), name };
}

function sendResult(/** @type {TestFile} */ file, /** @type {TestResult} */ test) {
  const details = tidy(test.failureMessages.join("\n\n"));
  send("result", {
    ...identify(file, test),
    status: isSkipped(test) ? "skipped" : test.status,
    seconds: (test.duration ?? 0) / 1000,
    message: brief(details),
    details,
  });
}

function tidy(/** @type {string} */ text) {
  return stripVTControlCharacters(text).replace(JEST_FRAME, "");
}

/** An error's text without its stack trace. */
function brief(/** @type {string} */ text) {
  return text.split(STACK_FRAME, 1)[0].trim();
}

function send(/** @type {string} */ event, /** @type {Record<string, string | number>} */ members) {
  const cut = (/** @type {string} */ _key, /** @type {unknown} */ value) =>
    typeof value === "string" ? value.slice(0, MAX_TEXT).toWellFormed() : value;
  writeFileSync(DESCRIPTOR, JSON.stringify({ event, ...members }, cut) + "\n");
}
