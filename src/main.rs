//! The `glovebox` command.

mod cli;

fn main() -> std::process::ExitCode {
    glovebox_review::worker::run_if_worker();
    cli::main()
}
