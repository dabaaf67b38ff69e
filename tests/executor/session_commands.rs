//! `glovebox session` with live sessions: processes, files, snapshots and ports.

use std::{
    fs,
    io::{BufRead, BufReader, Read, Write},
    net::{Shutdown, TcpStream},
    os::unix::fs::symlink,
    process::{Child, Command, Output, Stdio},
};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{cli::directory, prelude::*};

/// A user with one live session, in a directory of their own.
struct User {
    executor: Executor,
    dir: TempDir,
    id: String,
}

impl User {
    fn new(files: &[(&str, &str)]) -> Self {
        let mut user = Self {
            executor: Executor::start(""),
            dir: directory(files),
            id: String::new(),
        };
        user.id = user.line("create --live --label team=\u{1b}[31m", &[]);
        user
    }

    /// `words` are split at spaces, with `ID` for the session. `rest` are passed as they are.
    fn command(&self, words: &str, rest: &[&str]) -> Command {
        let mut command = self.executor.glovebox();
        let words = words
            .split(' ')
            .map(|it| if it == "ID" { &self.id } else { it });
        command
            .current_dir(&self.dir)
            .arg("session")
            .args(words)
            .args(rest);
        command
    }

    fn output(&self, words: &str) -> Output {
        self.command(words, &[]).output().unwrap()
    }

    #[track_caller]
    fn line(&self, words: &str, rest: &[&str]) -> String {
        succeed(&mut self.command(words, rest)).trim_end().into()
    }

    #[track_caller]
    fn shell(&self, code: &str) -> String {
        self.line("run ID -l bash -c", &[code])
    }

    #[track_caller]
    fn json(&self, words: &str) -> Value {
        serde_json::from_str(&self.line(words, &["--format", "json"])).unwrap()
    }

    /// The command must exit with `code`, and say each of `messages`.
    #[track_caller]
    fn expect(&self, words: &str, code: i32, messages: &[&str]) -> Output {
        let output = self.output(words);
        let said = stderr(&output);
        assert_eq!(output.status.code(), Some(code), "{words}: {said}");
        for message in messages {
            assert!(said.contains(message), "{words}: {said}");
        }
        output
    }

    fn read(&self, path: &str) -> String {
        fs::read_to_string(self.dir.path().join(path)).unwrap()
    }

    fn names_in(&self, path: &str) -> Vec<String> {
        let entries = fs::read_dir(self.dir.path().join(path)).unwrap();
        let mut names: Vec<String> = entries
            .map(|entry| entry.unwrap().file_name().into_string().unwrap())
            .collect();
        names.sort();
        names
    }
}

fn column<'a>(rows: &'a Value, name: &str) -> Vec<&'a str> {
    let rows = rows.as_array().unwrap().iter();
    rows.map(|row| row[name].as_str().unwrap()).collect()
}

#[test]
fn sessions_are_listed_extended_and_started_from_snapshots() {
    let user = User::new(&[]);
    let table = user.line("list", &[]);
    assert!(
        table.contains(&user.id) && table.contains(r"team=\u{1b}[31m"),
        "{table}"
    );
    user.line("extend ID --idle-timeout 20m", &[]);
    let shown = user.json("show ID");
    assert_eq!(shown["idle_timeout_seconds"], 1200.0);
    assert_eq!(shown["live"], true);
    assert_eq!(shown["labels"]["team"], "\u{1b}[31m");
    assert!(user.line("show ID", &[]).contains("1200 s"));

    // This one is not live, and not in the default language.
    let plain = user.line("create -l bash", &[]);
    user.line(&format!("run {plain} -c"), &["echo kept > note"]);
    user.expect(&format!("run {plain} -d -c :"), 125, &["SESSION_NOT_LIVE"]);
    user.expect(&format!("forward {plain} 80"), 2, &["--live"]);
    let snapshot = user.line(&format!("snapshot create {plain} --label step=1"), &[]);
    assert_eq!(
        column(&user.json("snapshot list"), "snapshot_id"),
        [&snapshot]
    );
    let copy = user.line("create --from", &[&snapshot]);
    assert_eq!(user.line(&format!("run {copy} -c"), &["cat note"]), "kept");
    let listed = user.json("list");
    assert_eq!(column(&listed, "session_id"), [&user.id, &plain, &copy]);
    assert_eq!(column(&listed, "language"), ["python", "bash", "bash"]);

    user.line("snapshot delete", &[&snapshot]);
    assert_eq!(user.json("snapshot list"), json!([]));
    user.expect(
        &format!("create --from {snapshot}"),
        2,
        &["SNAPSHOT_NOT_FOUND"],
    );

    // In a session that is not live, a limit ends what earlier runs left.
    user.line(&format!("run {plain} -c"), &["sleep 600 &>/dev/null &"]);
    let words = format!("run {plain} --timeout 1s --command -- sleep 600");
    user.expect(&words, 124, &["earlier runs had left"]);
}

#[test]
fn a_detached_process_takes_input_and_signals_and_gives_its_exit_code() {
    let user = User::new(&[("rest", "b\nc\n")]);
    assert_eq!(user.line("run ID --cwd /tmp --command -- pwd", &[]), "/tmp");
    user.expect(
        "run ID --cwd /none --command -- pwd",
        125,
        &["working_directory"],
    );

    let code = "pwd; cat; exit 7 # \u{1b}[2J";
    let cat = user.line("run ID -d --keep-stdin --cwd /tmp -l bash -c", &[code]);
    user.line(&format!("input ID {cat} a"), &[]);
    user.expect(
        &format!("attach ID {cat} --no-follow"),
        0,
        &["still running"],
    );
    let table = user.line("ps ID", &[]);
    assert!(
        table.contains("running") && !table.contains('\u{1b}'),
        "{table}"
    );
    let rest = fs::File::open(user.dir.path().join("rest")).unwrap();
    succeed(
        user.command(&format!("input ID {cat} --close"), &[])
            .stdin(rest),
    );
    let whole = user.expect(&format!("attach ID {cat}"), 7, &[]);
    assert_eq!(stdout(&whole), "/tmp\na\nb\nc\n");
    let end = user.expect(&format!("attach ID {cat} --offset 7 --no-follow"), 7, &[]);
    assert_eq!(stdout(&end), "b\nc\n");
    user.expect(&format!("input ID {cat} late"), 2, &["STDIN_CLOSED"]);

    let flood = user.line("run ID -d --keep-output 4KiB --command -- seq 100000", &[]);
    user.expect(&format!("attach ID {flood}"), 0, &[]);
    let kept = user.expect(&format!("attach ID {flood}"), 0, &["no longer kept"]);
    assert!(stdout(&kept).ends_with("\n100000\n") && !stdout(&kept).starts_with("1\n2\n"));

    let sleeper = user.line("run ID -d --command -- sleep 600", &[]);
    user.expect(&format!("signal ID {sleeper} LOUD"), 2, &["TERM"]);
    user.line(&format!("signal ID {sleeper} sigkill"), &[]);
    user.expect(&format!("attach ID {sleeper}"), 137, &[]);
    let listed = user.json("ps ID");
    assert_eq!(column(&listed, "process_id"), [&cat, &flood, &sleeper]);
    assert_eq!(column(&listed, "outcome"), ["exited", "exited", "signaled"]);
    user.expect("attach ID none", 125, &["PROCESS_NOT_FOUND"]);
}

#[test]
fn each_path_that_fails_is_named_and_the_others_are_served() {
    let user = User::new(&[("a", "1"), ("b", "2"), ("tree/deep/c", "3"), ("~/d", "4")]);
    user.line("mkdir ID /tmp/in/a", &[]);
    user.expect(
        "put ID a b tree --to /tmp/in",
        2,
        &["cannot write /tmp/in/a:"],
    );
    user.line("put ID ~", &[]);
    assert_eq!(user.shell("cat /tmp/in/{b,tree/deep/c} ./~/d"), "234");
    let listed = user.json("ls ID /tmp/in/tree -R");
    assert_eq!(
        column(&listed, "path"),
        ["/tmp/in/tree/deep", "/tmp/in/tree/deep/c"]
    );

    let found = user.expect(
        "stat ID none /tmp/in/b /etc/passwd",
        2,
        &["none:", "/etc/passwd:"],
    );
    assert!(stdout(&found).contains("/tmp/in/b"));
    user.expect("mv ID none /tmp/in/b ~/new/", 2, &["cannot move none:"]);
    user.expect("mv ID ~/new/b ./~/d", 2, &["cannot move to ./~/d:"]);
    user.expect("mv ID a b c", 2, &["slash"]);
    user.line("mv ID ~/new/b ./~/d --overwrite", &[]);
    user.expect("rm ID /tmp/in ~/new", 2, &["cannot delete /tmp/in:"]);
    user.line("rm ID -r /tmp/in", &[]);
    assert_eq!(user.shell("cat ./~/d; ls /tmp/in 2>/dev/null || :"), "2");

    // This is more than one call takes.
    let many: Vec<_> = (0..201).map(|number| format!("many/{number}")).collect();
    user.line(&format!("mkdir ID {}", many.join(" ")), &[]);
    assert_eq!(column(&user.json("ls ID many"), "kind"), ["directory"; 201]);
    user.shell(r"touch $'\e]0;x\a\n'");
    assert!(user.line("ls ID", &[]).contains(r"\u{1b}]0;x\u{7}\n"));
}

#[test]
fn what_comes_out_of_a_session_stays_in_the_output_directory() {
    let user = User::new(&[("elsewhere/keep", ""), ("out/big", "old")]);
    user.shell(
        "mkdir -p /tmp/p/{.git,sub} /tmp/trap; cd /tmp; echo 1 >p/sub/a; echo 2 >p/.git/config
         ln -s /etc/passwd p/link; echo 3 >trap/b; echo 4 >~/c; echo 5 >/work/c; seq 300000 >big",
    );
    user.expect(
        "get ID /tmp/p /work/../tmp/big ~/c -o out",
        0,
        &["left out /tmp/p/link"],
    );
    assert_eq!(user.names_in("out"), ["big", "c", "p"]);
    assert_eq!(user.names_in("out/p"), ["sub"]);
    assert_eq!(user.read("out/p/sub/a") + &user.read("out/c"), "1\n4\n");
    assert_eq!(user.read("out/big").lines().count(), 300_000);
    user.output("get ID /tmp/p/sub/.. -o up");
    assert_eq!(user.names_in("."), ["elsewhere", "out", "up"]);

    symlink("../elsewhere", user.dir.path().join("out/trap")).unwrap();
    let failures = [
        "trap/b",
        "/tmp/none:",
        "/etc/passwd:",
        "both be c",
        "4 paths",
    ];
    user.expect(
        "get ID /tmp/trap /tmp/none /etc/passwd ~/c c -o out",
        2,
        &failures,
    );
    assert_eq!(user.names_in("elsewhere"), ["keep"]);
    assert_eq!(user.read("out/c"), "4\n");
    user.expect("get ID ./c none -o out", 0, &["none was not copied"]);
}

#[test]
fn each_displayed_value_is_printed_once_and_its_pictures_are_saved() {
    let user = User::new(&[]);
    let code = "
class Table:
    def __repr__(self): return 'table'
    def _repr_html_(self): return '<table>'
class Photo:
    def __repr__(self): return 'photo'
    def _repr_jpeg_(self): return b'jpeg'
for value in Table(), Photo(), Photo(): display(value)
Table()";
    assert_eq!(
        user.line("run ID -o out -c", &[code]),
        "table\nphoto\nphoto\ntable"
    );
    assert_eq!(user.names_in("out"), ["display-1.jpg", "display-2.jpg"]);
    user.line("run ID -o out --all-displays -c Table()", &[]);
    assert_eq!(user.read("out/display-1.html"), "<table>");
}

struct Forwarder(Child);

impl Drop for Forwarder {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// It answers only at the end of its input, and only when eight clients have got that far. To
/// `flood` it answers without end.
const SERVER: &str = "
import socketserver, threading
everyone = threading.Barrier(8)
class Handler(socketserver.StreamRequestHandler):
    def handle(self):
        data = self.rfile.read()
        while data == b'flood':
            self.wfile.write(bytes(1 << 16))
        everyone.wait()
        self.wfile.write(data.upper())
socketserver.ThreadingTCPServer.request_queue_size = 32
server = socketserver.ThreadingTCPServer(('127.0.0.1', 8000), Handler)
print('ready', flush=True)
server.serve_forever()";

#[tokio::test(flavor = "multi_thread")]
async fn a_forwarded_port_carries_many_half_closed_connections() {
    let user = User::new(&[]);
    let log = fs::File::create(user.dir.path().join("log")).unwrap();
    let mut forward = user.command("forward ID 8000 --local-port 0", &[]);
    let mut forward = Forwarder(forward.stdout(Stdio::piped()).stderr(log).spawn().unwrap());
    let mut lines = BufReader::new(forward.0.stdout.take().unwrap()).lines();
    let url = lines.next().unwrap().unwrap();
    let port = url
        .strip_prefix("http://127.0.0.1:")
        .unwrap()
        .trim_end_matches('/');
    let connect = || {
        let socket = TcpStream::connect(format!("127.0.0.1:{port}")).unwrap();
        socket.set_read_timeout(Some(HANG_TIMEOUT)).unwrap();
        socket
    };
    let ask = |question: &str| {
        let mut socket = connect();
        socket.write_all(question.as_bytes()).unwrap();
        socket.shutdown(Shutdown::Write).unwrap();
        socket
    };
    user.expect(
        &format!("forward ID 8000 --local-port {port}"),
        2,
        &["--local-port"],
    );
    assert!(connect().read(&mut [0]).is_err());
    eventually("it says that nothing listens", async || {
        user.read("log").contains("PORT_CLOSED")
    })
    .await;

    let server = user.line("run ID -d -c", &[SERVER]);
    let attach = format!("attach ID {server} --no-follow");
    eventually("the server listens", async || {
        stdout(&user.output(&attach)) == "ready\n"
    })
    .await;
    // Connections that nobody reads must not hold up the others.
    let mut stalled: Vec<_> = (0..4).map(|_| ask("flood")).collect();
    for socket in &mut stalled {
        socket.read_exact(&mut [0]).unwrap();
    }
    let questions = ('a'..='h').map(|letter| letter.to_string().repeat(300_000));
    let asked: Vec<_> = questions
        .map(|question| (ask(&question), question))
        .collect();
    for (socket, question) in asked {
        assert!(std::io::read_to_string(socket).unwrap() == question.to_uppercase());
    }

    drop(stalled);
    user.line("delete ID", &[]);
    // The command may have ended already, if a connection was still open.
    let _last = TcpStream::connect(format!("127.0.0.1:{port}"));
    eventually("it ends with its session", async || {
        forward.0.try_wait().unwrap().is_some()
    })
    .await;
    assert_eq!(forward.0.wait().unwrap().code(), Some(2));
    assert!(user.read("log").contains("SESSION_NOT_FOUND"));
}
