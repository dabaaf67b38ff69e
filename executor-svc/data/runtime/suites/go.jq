# Turns the events of `go test -json` into the report that docs/languages.md describes. What the tests
# print goes to stderr.
#
# For each package, the state has the output so far of each test that has not ended. The package's own
# output is under the empty name.

# One more than the executor keeps, so that it can tell when a text was cut.
def max_text: 16385;

# Of a long output, the middle is dropped. A test's failure is usually at the end.
def shorten: if length > max_text then .[:8000] + "\n...\n" + .[8005 - max_text:] else . end;

# Counting characters is slow, so this lets the text grow well past its limit first.
def append($text): . + $text | if utf8bytelength > 5 * max_text then shorten else . end;

def first_line(pattern): capture("(^|\n)(?<it>\(pattern).*)").it;

def panic: first_line("(panic|fatal error): ");

def is_heading:
  (startswith("=== ") or contains("--- ")) and test("^(=== (RUN|PAUSE|CONT|NAME) |\\s*--- (PASS|FAIL|SKIP): )");

# Why a test did not pass: its panic, or else what it logged, or else what it printed.
def brief:
  panic
  // ([match("(^|\n) +(\\S+\\.go:\\d+: .*(\n {8}.*)*)"; "g").captures[1].string] | select(. != []) | join("\n"))
  // capture("(?<it>\\S.*(\n.*){0,9})").it
  // ""
  | rtrimstr("\n");

def result($suite; $name; $status; $output):
  {event: "result", suite: $suite, name: $name, status: $status}
  + if $status == "passed" then {} else $output | shorten | {message: brief, details: .} end;

def test_event($event; $suite; $name):
  {pass: "passed", fail: "failed", skip: "skipped"}[$event.Action] as $status
  | if $event.Action == "run" or $event.Action == "cont" then
      .packages[$suite].output[$name] //= "" | .lines = [{event: "start", suite: $suite, name: $name}]
    elif $event.Action == "pause" then
      .lines = [{event: "stop", suite: $suite, name: $name}]
    elif $status then
      .lines = [
        result($suite; $name; $status; .packages[$suite].output[$name] // "")
        | .seconds = ($event.Elapsed // 0)
        | if .message == "" and $status == "failed" then .message = "the test or a subtest failed" else . end
      ]
      | .packages[$suite] |= (del(.output[$name]) | .counts[$status] += 1)
    else . end;

# The testing package prints PASS or FAIL after the last test. Without that line, the process died.
def package_end($event; $suite):
  .packages[$suite] as $package
  | ($package.output[""] // "") as $own
  | ($package.output // {} | del(.[""])) as $unfinished
  | ($package.counts != null) as $has_results
  | .lines = [
      if $event.FailedBuild then
        {event: "incomplete", message: "\($suite) does not compile"},
        (
          result($suite; ""; "error"; .builds[$event.FailedBuild] // $own)
          | .message = (.details | first_line("[^#\\s]") // "")
        )
      elif $event.Action == "skip" then
        empty
      elif $unfinished != {} then
        $unfinished | to_entries[] | result($suite; .key; "error"; .value) | .unfinished = true
        | .message = (.details | panic // "")
      elif $package.closed and ($has_results or $package.has_no_tests) and $event.Action == "pass" then
        empty
      elif $package.counts.failed | not then
        result($suite; ""; "error"; $own)
        | .message = ($own | panic // "the package's tests exited early, or failed outside a test")
      elif ($package.closed | not) or $stops_early then
        {event: "incomplete", message: "the tests of \($suite) stopped at a failure or a panic"}
      else empty end,
      {event: "stop", suite: $suite}
    ]
  | del(.packages[$suite]);

def step($event):
  ($event.Package // "") as $suite
  # A benchmark has a start and no end, so it counts as part of its package.
  | ($event.Test // "" | if startswith("Benchmark") then "" else . end) as $name
  | if $event.Action == "build-output" then
      .builds[$event.ImportPath] |= append($event.Output)
    elif $event.Action == "output" then
      if $event.Output | is_heading then .
      else
        ["packages", $suite, "output", if .packages[$suite].output[$name] then $name else "" end] as $path
        | setpath($path; getpath($path) | append($event.Output))
        | if $name != "" then .
          elif $event.Output == "PASS\n" or $event.Output == "FAIL\n" then .packages[$suite].closed = true
          elif $event.Output == "testing: warning: no tests to run\n" then .packages[$suite].has_no_tests = true
          else . end
      end
    elif $name != "" then test_event($event; $suite; $name)
    elif $event.Test then .
    elif $event.Action == "start" then .lines = [{event: "start", suite: $suite}]
    elif $event.Action | IN("pass", "fail", "skip") then package_end($event; $suite)
    else . end;

(
  foreach (inputs | (fromjson? | objects) // {Output: (. + "\n")}) as $event (
    {};
    .lines = [] | step($event);
    .lines[], ($event.Output // empty | stderr | empty)
  )
),
{event: "end"}
