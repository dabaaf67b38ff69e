//! `glovebox run` under a real terminal, which is tmux.

use tempfile::TempDir;

use crate::prelude::*;

struct Terminal(TempDir);

impl Terminal {
    /// A shell whose `glovebox` talks to `executor`.
    fn open(executor: &Executor) -> Self {
        let terminal = Self(TempDir::new().unwrap());
        let mut tmux = terminal.tmux();
        tmux.envs(executor.client_env())
            .env("G", env!("CARGO_BIN_EXE_glovebox"));
        succeed(tmux.args(["new-session", "-d", "-x", "100", "-y", "30", "bash --norc"]));
        terminal
    }

    fn tmux(&self) -> std::process::Command {
        let mut tmux = command("tmux");
        tmux.args(["-f", "/dev/null", "-S"])
            .arg(self.0.path().join("socket"));
        tmux
    }

    fn ask(&self, args: &[&str]) -> String {
        succeed(self.tmux().args(args))
    }

    /// Presses `keys`, and waits for `text` on the screen.
    async fn press(&self, keys: &[&str], text: &str) {
        self.ask(&[&["send-keys"], keys].concat());
        eventually(&format!("the screen shows {text}"), async || {
            self.ask(&["capture-pane", "-p"]).contains(text)
        })
        .await;
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.ask(&["capture-pane", "-p"]));
        }
        self.ask(&["kill-server"]);
    }
}

#[tokio::test]
async fn a_repl_has_line_editing_history_ctrl_c_and_the_windows_size() {
    let executor = Executor::start("");
    let terminal = Terminal::open(&executor);
    terminal
        .press(
            &[
                "$G run -t -l python --command -- python3 -q; echo exit=$?",
                "Enter",
            ],
            ">>>",
        )
        .await;
    terminal
        .press(&["111*3", "Left", "Left", "1", "Enter"], "3333\n>>>")
        .await;
    terminal.press(&["Up", "+1", "Enter"], "3334\n>>>").await;
    terminal
        .press(&["half", "C-c"], "KeyboardInterrupt\n>>>")
        .await;
    terminal.ask(&["resize-window", "-x", "90", "-y", "25"]);
    let size = "import os; print('wide', next(1 for _ in iter(lambda: os.get_terminal_size()[0], 0) if _ == 90))";
    terminal.press(&[size, "Enter"], "wide 1\n>>>").await;
    terminal.press(&["C-d"], "exit=0").await;
    terminal
        .press(
            &["stty -a | grep -o ' icanon' | tr a-z A-Z", "Enter"],
            "ICANON",
        )
        .await;
}

#[tokio::test]
async fn without_a_terminal_of_its_own_a_program_cannot_control_the_users() {
    let executor = Executor::start("");
    let terminal = Terminal::open(&executor);
    let code = r#"$G run -l bash -c 'printf "\e]2;taken\a\e[31mred\e[0m%s\n" ness'"#;
    terminal.press(&[code, "Enter"], "redness").await;
    let title = || terminal.ask(&["display-message", "-p", "#{pane_title}"]);
    assert!(!title().contains("taken"));

    // The same bytes do set the title when nothing filters them.
    let plain = r#"printf "\e]2;taken\ablue%s\n" ness"#;
    terminal.press(&[plain, "Enter"], "blueness").await;
    assert_eq!(title(), "taken\n");
}
