//! `Interact`: live stdin, signals and a terminal.

use pb::{execute_request::Placement, execute_response::Event, interact_request::Action};
use tokio::sync::mpsc;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::{Status, Streaming};

use crate::{calls::open_session, prelude::*};

struct Talk {
    actions: mpsc::UnboundedSender<pb::InteractRequest>,
    events: Streaming<pb::InteractResponse>,
    run: Run,
}

impl Talk {
    async fn open(executor: &Executor, first: Action) -> Result<Self, Status> {
        let (actions, queued) = mpsc::unbounded_channel();
        actions
            .send(pb::InteractRequest {
                action: Some(first),
            })
            .unwrap();
        let events = executor
            .stub()
            .await
            .interact(UnboundedReceiverStream::new(queued))
            .await?;
        Ok(Self {
            actions,
            events: events.into_inner(),
            run: Run::default(),
        })
    }

    async fn start(
        executor: &Executor,
        request: pb::ExecuteRequest,
        terminal: Option<pb::TerminalSize>,
    ) -> Self {
        let start = pb::InteractStart {
            request: Some(request),
            terminal,
        };
        Self::open(executor, Action::Start(start)).await.unwrap()
    }

    fn send(&self, action: Action) {
        // The call may have ended already.
        let _ = self.actions.send(pb::InteractRequest {
            action: Some(action),
        });
    }

    async fn expect(&mut self, text: &str) {
        while !self.run.out().contains(text) {
            let event = self.events.message().await.unwrap();
            let event = event.unwrap_or_else(|| panic!("{text:?} never came: {:?}", self.run));
            self.run.add(event.response.unwrap());
        }
    }

    /// Reads until the program has compiled, or the call has ended. Gives whether it has compiled.
    async fn has_compiled(&mut self) -> bool {
        while let Some(event) = self.events.message().await.unwrap() {
            let response = event.response.unwrap();
            if matches!(&response.event, Some(Event::CompileOutput(bytes)) if bytes.is_empty()) {
                return true;
            }
            self.run.add(response);
        }
        false
    }

    async fn finish(mut self) -> Result<Run, Status> {
        while let Some(event) = self.events.message().await? {
            self.run.add(event.response.unwrap());
        }
        Ok(self.run)
    }
}

#[tokio::test]
async fn a_program_is_answered_line_by_line_until_stdin_closes() {
    let executor = Executor::start("");
    let code = "import sys\nprint('hello', input('name? '))\nprint(input('more? '))\nprint(len(sys.stdin.read()))";
    let mut talk = Talk::start(&executor, python(code).with_stdin("Ada\n"), None).await;
    talk.expect("name? hello Ada\nmore? ").await;
    talk.send(Action::Stdin("yes\n".into()));
    talk.expect("yes\n").await;
    talk.send(Action::Stdin(vec![b'x'; 3 << 20].into()));
    talk.send(Action::CloseStdin(true));
    assert!(
        talk.finish()
            .await
            .unwrap()
            .ok()
            .ends_with("yes\n3145728\n")
    );
}

#[tokio::test]
async fn stdin_is_a_file_on_request_unless_input_is_live() {
    let executor = Executor::start("");
    let seekable = |request: pb::ExecuteRequest| pb::ExecuteRequest {
        seekable_stdin: true,
        ..request.with_stdin(b"abc")
    };
    let in_python = "import os, sys\nsys.stdin.read()\nsys.stdin.seek(1)\n\
                     print(os.fstat(0).st_size, sys.stdin.read(), *os.listdir())";
    let in_c = "#include <stdio.h>\nint main() { fseek(stdin, -1, SEEK_END); putchar(getchar()); }";
    for isolation in [pb::Isolation::Container, pb::Isolation::Cell] {
        for (request, expected) in [
            (python(in_python), "3 bc main.py\n"),
            (snippet("c", in_c), "c"),
        ] {
            let mut request = seekable(request);
            request.set_isolation(isolation);
            assert_eq!(executor.run(request).await.ok(), expected);
        }
    }

    let start = pb::InteractStart {
        request: Some(seekable(bash("cat"))),
        terminal: None,
    };
    let refusal = Talk::open(&executor, Action::Start(start)).await.err();
    expect_status(&refusal.unwrap(), Code::InvalidArgument, "seekable_stdin");
    let session = open_session(&executor.stub().await, "bash").await.unwrap();
    let mut in_session = seekable(bash("cat"));
    in_session.placement = Some(Placement::SessionId(session));
    let refusal = executor.refusal(in_session).await;
    expect_status(&refusal, Code::InvalidArgument, "seekable_stdin");
}

#[tokio::test]
async fn one_empty_compile_output_says_that_the_program_has_compiled() {
    let executor = Executor::start("");
    let silent = "#warning noted\n#include <stdio.h>\nint main() { putchar(getchar()); }";
    // The second time, the program comes from the cache.
    for _ in 0..2 {
        let mut talk = Talk::start(&executor, snippet("c", silent), None).await;
        assert!(talk.has_compiled().await, "{:?}", talk.run);
        assert!(String::from_utf8_lossy(&talk.run.compile_output).contains("noted"));
        talk.send(Action::Stdin("x".into()));
        assert!(!talk.has_compiled().await);
        assert_eq!(talk.run.ok(), "x");
    }
    for (request, outcome) in [
        (snippet("c", "not C"), Outcome::CompileFailed),
        (bash(":"), Outcome::Exited),
    ] {
        let mut talk = Talk::start(&executor, request, None).await;
        assert!(!talk.has_compiled().await);
        talk.run.expect(outcome, "");
    }
}

#[tokio::test]
async fn signals_reach_the_program_and_are_ignored_once_it_has_ended() {
    let executor = Executor::start("");
    let code = "import os, signal, time\nsignal.signal(10, lambda *_: os.write(1, b'caught'))\nprint('up')\ntime.sleep(600)";
    let mut talk = Talk::start(&executor, python(code), None).await;
    talk.expect("up\n").await;
    talk.send(Action::Signal(10));
    talk.expect("caught").await;
    for _ in 0..200 {
        talk.send(Action::Signal(15));
    }
    talk.finish()
        .await
        .unwrap()
        .expect(Outcome::Signaled, "SIGTERM");
}

#[tokio::test]
async fn a_terminal_has_a_size_echoes_and_turns_ctrl_c_into_a_signal() {
    let executor = Executor::start("");
    let size = |rows, columns| pb::TerminalSize { rows, columns };
    // Bash ignores a Ctrl-C that comes as a child exits, so it prints the last line itself.
    let code = "stty size >&2; read -r; echo $(stty size); exec sleep 600";
    let mut talk = Talk::start(&executor, bash(code), Some(size(24, 80))).await;
    talk.expect("24 80\r\n").await;
    talk.send(Action::Resize(size(50, 132)));
    talk.send(Action::Stdin("typed\r".into()));
    talk.expect("typed\r\n50 132\r\n").await;
    talk.send(Action::Stdin("\x03".into()));
    talk.finish()
        .await
        .unwrap()
        .expect(Outcome::Signaled, "SIGINT");
}

#[tokio::test]
async fn a_message_out_of_place_ends_the_call_and_leaks_nothing() {
    let executor = Executor::start("");
    let early = async {
        Talk::open(&executor, Action::Stdin("x".into()))
            .await?
            .finish()
            .await
    };
    expect_status(&early.await.unwrap_err(), Code::InvalidArgument, "start");
    for (actions, words) in [
        (vec![Action::Signal(65)], "signal"),
        (
            vec![Action::Start(pb::InteractStart::default())],
            "only once",
        ),
        (
            vec![Action::Resize(pb::TerminalSize::default())],
            "no terminal",
        ),
        (
            vec![Action::CloseStdin(true), Action::Stdin("x".into())],
            "after close_stdin",
        ),
    ] {
        let mut talk = Talk::start(&executor, endless(bash("echo up; sleep 600")), None).await;
        talk.expect("up").await;
        actions.into_iter().for_each(|action| talk.send(action));
        expect_status(
            &talk.finish().await.unwrap_err(),
            Code::InvalidArgument,
            words,
        );
    }
    executor.expect_no_containers().await;
}
