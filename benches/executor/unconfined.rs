//! A language's own toolchain with no sandbox. Its image is unpacked on the host's disk, and a copy
//! of this program enters that root once, before any timing, and starts plain processes there.
//!
//! The same in a running container shows what the engine's file system and a CPU quota cost alone.

use std::{
    collections::BTreeMap,
    fs,
    io::{BufRead, BufReader, Write},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::{Arc, Mutex},
    time::Duration,
};

use glovebox_common::path::RelativePath;
use glovebox_executor::{
    Config, Limits,
    language::{Language, Placeholders},
};
use glovebox_supervisor::BUILD_DIR;
use serde::{Deserialize, Serialize};

use crate::{
    executor::docker,
    peers,
    support::{command, succeed},
};

pub const SERVE: &str = "--serve";
/// What the tables call [`Unconfined::in_container`].
pub const IN_CONTAINER: &str = "Plain processes in a running container";
const WORK: &str = "/tmp/work";

pub struct Unconfined {
    language: Arc<Language>,
    child: Child,
}

/// A program's stdin, and what it must print.
pub type Case = (String, String);

#[derive(Serialize, Deserialize)]
struct Job {
    files: BTreeMap<String, String>,
    env: BTreeMap<String, String>,
    compile: Vec<String>,
    run: Vec<String>,
    cases: Vec<Case>,
    /// If there are any, the lanes share them out, and each is run once as the last argument.
    programs: Vec<String>,
    lanes: u32,
    repeats: u32,
}

impl Unconfined {
    pub fn open(name: &str) -> Self {
        let mut bubblewrap = peers::bubblewrap(&unpack(name));
        bubblewrap
            .arg("--ro-bind")
            .arg(std::env::current_exe().unwrap())
            .args(["/tmp/timer", "/tmp/timer", SERVE]);
        Self::start(name, bubblewrap)
    }

    pub fn in_container(name: &str) -> Self {
        let timer = std::env::current_exe().unwrap();
        let flags = "run --rm --interactive --network none --cpus 1 --tmpfs /tmp:exec \
                     --env LANG=C.UTF-8 --log-driver none --volume";
        let mut docker = command("docker");
        docker
            .args(flags.split_whitespace())
            .arg(format!("{}:/timer:ro", timer.display()))
            .args([&format!("glovebox/{name}"), "/timer", SERVE]);
        Self::start(name, docker)
    }

    fn start(name: &str, mut timer: Command) -> Self {
        let child = timer
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .expect("bubblewrap and Docker's client are installed");
        let catalogue = Config::default().catalogue().unwrap();
        Self {
            language: catalogue.find(name).unwrap().clone(),
            child,
        }
    }

    /// Compiles, if need be, and runs a program that prints `1`.
    pub fn time(&mut self, code: &str) -> Duration {
        self.time_in_lanes(code, 1, 1)
    }

    pub fn time_in_lanes(&mut self, code: &str, lanes: u32, repeats: u32) -> Duration {
        self.send(&Job {
            lanes,
            repeats,
            ..self.job(code, vec![(String::new(), "1\n".into())])
        })
    }

    pub fn time_cases(&mut self, code: &str, cases: Vec<Case>) -> Duration {
        self.send(&self.job(code, cases))
    }

    /// Runs each of `programs`, which print `passed`, in an interpreted language.
    pub fn time_programs(&mut self, programs: &[String], lanes: u32) -> Duration {
        let name = |number| format!("{number}-{}", self.language.snippet);
        let mut job = self.job("", Vec::new());
        job.programs = (0..programs.len()).map(name).collect();
        let files = job.programs.iter().cloned().zip(programs.to_vec());
        job.files.extend(files);
        job.run.pop();
        self.send(&Job { lanes, ..job })
    }

    /// With the command lines and variables that the executor uses.
    fn job(&self, code: &str, cases: Vec<Case>) -> Job {
        let language = &self.language;
        let placeholders = Placeholders {
            entry: &language.snippet,
            sources: &[&RelativePath::new(&language.snippet).unwrap()],
            compile_args: &language.default_compile_args,
            ..Placeholders::new(&Limits::COMPILE)
        };
        let mut files = language.default_files.clone();
        files.insert(language.snippet.clone(), code.into());
        let fill = |(name, value): (&String, &String)| (name.clone(), placeholders.word(value));
        Job {
            files,
            env: language.env.iter().map(fill).collect(),
            compile: placeholders.command(&language.compile, &[]),
            run: placeholders.command(&language.run, &[]),
            cases,
            programs: Vec::new(),
            lanes: 1,
            repeats: 1,
        }
    }

    fn send(&mut self, job: &Job) -> Duration {
        let line = serde_json::to_string(job).unwrap();
        writeln!(self.child.stdin.as_mut().unwrap(), "{line}").unwrap();
        let mut answer = String::new();
        BufReader::new(self.child.stdout.as_mut().unwrap())
            .read_line(&mut answer)
            .unwrap();
        Duration::from_secs_f64(answer.trim().parse().expect("the job succeeded"))
    }
}

impl Drop for Unconfined {
    fn drop(&mut self) {
        self.child.wait().unwrap();
    }
}

/// Inside the root: times each job that arrives on stdin.
pub fn serve() {
    fs::create_dir_all(WORK).unwrap();
    fs::create_dir_all(BUILD_DIR).unwrap();
    std::env::set_current_dir(WORK).unwrap();
    for line in std::io::stdin().lines() {
        let job: Job = serde_json::from_str(&line.unwrap()).unwrap();
        for (name, content) in &job.files {
            fs::write(name, content).unwrap();
        }
        let programs = Mutex::new(job.programs.iter());
        let next_program = || programs.lock().unwrap().next().cloned();
        let time = peers::time_in_lanes(job.lanes, job.repeats, || {
            while let Some(program) = next_program() {
                let argv = [job.run.clone(), vec![program]].concat();
                assert_eq!(job.step(&argv, ""), "passed\n");
            }
            if !job.compile.is_empty() {
                job.step(&job.compile, "");
            }
            for (input, expected) in &job.cases {
                assert_eq!(&job.step(&job.run, input), expected);
            }
        });
        println!("{}", time.as_secs_f64());
    }
}

impl Job {
    fn step(&self, argv: &[String], input: &str) -> String {
        let mut child = Command::new(&argv[0])
            .args(&argv[1..])
            .env("HOME", "/tmp")
            .envs(&self.env)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let stdin = child.stdin.as_mut().unwrap();
        stdin.write_all(input.as_bytes()).unwrap();
        let output = child.wait_with_output().unwrap();
        assert!(output.status.success(), "{argv:?}");
        String::from_utf8(output.stdout).unwrap()
    }
}

/// A language's image, as a directory on the host.
pub fn unpack(name: &str) -> PathBuf {
    let tag = &format!("glovebox/{name}");
    let id = docker(&["image", "inspect", "--format", "{{.Id}}", tag]);
    let root = Path::new(env!("CARGO_TARGET_TMPDIR")).join(id.trim().replace(':', "-"));
    if !root.exists() {
        let draft = root.with_extension("part");
        fs::create_dir_all(&draft).unwrap();
        let container = docker(&["create", tag, "true"]);
        let script =
            "docker export \"$0\" | tar --extract --exclude 'dev/*' --directory \"$1\" && sync";
        succeed(
            command("sh")
                .args(["-c", script, container.trim()])
                .arg(&draft),
        );
        docker(&["rm", container.trim()]);
        fs::rename(draft, &root).unwrap();
    }
    root
}
