//! Picks the line of a failed program's stderr that says what went wrong.
//!
//! That is the last line only in some languages: most runtimes follow the error with a stack trace,
//! a hint or their version. Reports are recognised by their form and not by the program's language,
//! since a script may run any other.

/// Finds a runtime's report of an uncaught error: the index of its line, and the error.
type Reader = fn(&[&str]) -> Option<(usize, String)>;

const READERS: [Reader; 16] = [
    python, node, java, go, rust, ruby, php, cpp, sanitizer, bash, mono, lua, r, haskell, pascal,
    sqlite,
];

/// The error in the last report that a runtime wrote.
pub fn reported_error(stderr: &str) -> Option<String> {
    let lines: Vec<&str> = stderr.trim_end().lines().collect();
    let reports = READERS.iter().filter_map(|read| read(&lines));
    let (_, error) = reports.max_by_key(|(index, _)| *index)?;
    Some(error.trim().to_owned())
}

fn python(lines: &[&str]) -> Option<(usize, String)> {
    const HEADING: &str = "Traceback (most recent call last):";
    let is_group = |line: &str| line.starts_with("  + Exception Group Traceback");
    let start = lines
        .iter()
        .rposition(|line| *line == HEADING || is_group(line))?;
    let margin = if is_group(lines[start]) { "  | " } else { "" };
    after(lines, start).find_map(|(index, line)| {
        let error = line
            .strip_prefix(margin)
            .filter(|it| !it.starts_with(' '))?;
        Some((index, error.into()))
    })
}

/// Node prints `FILE:LINE`, that line's source, a mark under it, the error, and last its version.
fn node(lines: &[&str]) -> Option<(usize, String)> {
    let end = lines
        .iter()
        .rposition(|line| line.starts_with("Node.js v"))?;
    let is_excerpt = |three: &[&str]| {
        let number = three[0].rsplit_once(':').map(|(_, number)| number);
        !three[0].starts_with(' ')
            && number.is_some_and(|number| number.parse::<u32>().is_ok())
            && three[2].trim().chars().all(|mark| mark == '^')
    };
    let mark = lines[..end]
        .windows(3)
        .rposition(is_excerpt)
        .map(|start| start + 2);
    let error = match mark {
        Some(mark) => lines[mark + 1..end].iter().find(|line| !line.is_empty()),
        None => lines[..end]
            .iter()
            .rfind(|line| line.starts_with(char::is_alphabetic)),
    };
    Some((end, (*error?).into()))
}

fn java(lines: &[&str]) -> Option<(usize, String)> {
    numbered(lines).rev().find_map(|(index, line)| {
        let (_, thread) = line.split_once("Exception in thread \"")?;
        Some((index, thread.split_once("\" ")?.1.into()))
    })
}

fn go(lines: &[&str]) -> Option<(usize, String)> {
    let dump = lines
        .iter()
        .position(|line| line.starts_with("goroutine "))?;
    let is_error = |line: &&str| line.starts_with("panic: ") || line.starts_with("fatal error: ");
    let index = lines[..dump].iter().rposition(is_error)?;
    Some((index, lines[index].into()))
}

/// The first panic is the cause: a thread that joins the one that panicked panics in its turn.
fn rust(lines: &[&str]) -> Option<(usize, String)> {
    let is_panic = |line: &&str| line.starts_with("thread '") && line.contains(" panicked at ");
    let (index, message) = after(lines, lines.iter().position(is_panic)?).next()?;
    Some((index, message.into()))
}

/// `main.rb:3:in 'divide': divided by 0 (ZeroDivisionError)`. Its causes follow in the same form.
fn ruby(lines: &[&str]) -> Option<(usize, String)> {
    numbered(lines).find_map(|(index, line)| {
        let raised = line
            .split_once(":in ")
            .and_then(|(_, rest)| rest.split_once("': "));
        match raised {
            Some((_, error)) if error.ends_with(')') => Some((index, error.into())),
            _ => line
                .ends_with("(SyntaxError)")
                .then(|| (index, line.into())),
        }
    })
}

fn php(lines: &[&str]) -> Option<(usize, String)> {
    numbered(lines).rev().find_map(|(index, line)| {
        let (kind, error) = line.trim_start_matches("PHP ").split_once(": ")?;
        matches!(kind, "Fatal error" | "Parse error").then(|| (index, error.into()))
    })
}

fn cpp(lines: &[&str]) -> Option<(usize, String)> {
    numbered(lines).rev().find_map(|(index, line)| {
        let (_, thrown) = line.split_once("terminate called after throwing an instance of ")?;
        let thrown = thrown.trim_matches('\'');
        let what = lines
            .get(index + 1)
            .and_then(|next| next.strip_prefix("  what():  "));
        Some(match what {
            Some(what) => (index, format!("{thrown}: {what}")),
            None => (index, format!("uncaught {thrown}")),
        })
    })
}

fn sanitizer(lines: &[&str]) -> Option<(usize, String)> {
    numbered(lines).rev().find_map(|(index, line)| {
        let summary = line.strip_prefix("SUMMARY: ")?;
        summary
            .contains("Sanitizer: ")
            .then(|| (index, summary.into()))
    })
}

/// After a syntax error, Bash repeats the line.
fn bash(lines: &[&str]) -> Option<(usize, String)> {
    let index = lines.len().checked_sub(2)?;
    let is_error = lines[index].contains(": syntax error near ");
    is_error.then(|| (index, lines[index].into()))
}

/// The second form is that of the image's listener for `Debug.Assert`.
fn mono(lines: &[&str]) -> Option<(usize, String)> {
    numbered(lines).rev().find_map(|(index, line)| {
        let error = line
            .strip_prefix("[ERROR] FATAL UNHANDLED EXCEPTION: ")
            .or(line.starts_with("Assertion failed. ").then_some(line))?;
        Some((index, error.into()))
    })
}

/// `lua5.4: main.lua:1: the message`, and then a traceback.
fn lua(lines: &[&str]) -> Option<(usize, String)> {
    let end = lines.iter().rposition(|line| *line == "stack traceback:")?;
    numbered(&lines[..end]).rev().find_map(|(index, line)| {
        let (program, error) = line.split_once(": ")?;
        program.contains("lua").then(|| (index, error.into()))
    })
}

/// A long report has its message on the line after `Error in f() :`.
fn r(lines: &[&str]) -> Option<(usize, String)> {
    let end = lines.iter().rposition(|line| *line == "Execution halted")?;
    let start = lines[..end]
        .iter()
        .rposition(|line| line.starts_with("Error"))?;
    let first = lines[start].trim_end();
    let rest = if first.ends_with(':') {
        lines[start + 1].trim()
    } else {
        ""
    };
    Some((end, format!("{first} {rest}")))
}

fn haskell(lines: &[&str]) -> Option<(usize, String)> {
    let end = lines
        .iter()
        .rposition(|line| *line == "CallStack (from HasCallStack):")?;
    numbered(&lines[..end])
        .rev()
        .find_map(|(index, line)| Some((index, line.strip_prefix("main: ")?.into())))
}

/// Without the unit SysUtils, an error has only a number.
fn pascal(lines: &[&str]) -> Option<(usize, String)> {
    numbered(lines).rev().find_map(|(index, line)| {
        let (before, _) = line.split_once(" at $")?;
        match before {
            "An unhandled exception occurred" => Some((index, (*lines.get(index + 1)?).into())),
            _ => before
                .starts_with("Runtime error ")
                .then(|| (index, before.into())),
        }
    })
}

/// After some errors, SQLite repeats the statement and points at the place.
fn sqlite(lines: &[&str]) -> Option<(usize, String)> {
    let index = lines.len().checked_sub(3)?;
    let is_error =
        lines[index].contains(" error near line ") && lines[index + 2].contains("error here");
    is_error.then(|| (index, lines[index].into()))
}

fn numbered<'a>(
    lines: &'a [&'a str],
) -> impl DoubleEndedIterator<Item = (usize, &'a str)> + ExactSizeIterator {
    lines.iter().copied().enumerate()
}

fn after<'a>(lines: &'a [&'a str], index: usize) -> impl Iterator<Item = (usize, &'a str)> {
    numbered(lines).skip(index + 1)
}
