//! Findings depend on what the code does: not on names, order, threads or earlier analyses.
//!
//! The programs are random combinations of functions, methods and shared variables.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use glovebox_engine::{Budget, Confidence, Memory, RuleSet, Solution};

use crate::project::{Project, with_stack};

const FILES: usize = 4;
const FUNCTIONS: usize = 68;

struct Random(u64);

impl Random {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self
            .0
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as usize % bound
    }

    fn shuffled<T>(&mut self, items: impl IntoIterator<Item = T>) -> Vec<T> {
        let mut items: Vec<_> = items.into_iter().collect();
        (1..items.len())
            .rev()
            .for_each(|at| items.swap(at, self.below(at + 1)));
        items
    }
}

/// Definitions, each with its file. What may be renamed is written `@KIND` and a number.
#[derive(Clone)]
struct Program(Vec<(usize, String)>);

impl Program {
    fn new(random: &mut Random) -> Self {
        let mut definitions: Vec<_> = (0..FUNCTIONS).map(|it| function(it, random)).collect();
        for file in 0..FILES {
            let methods = format!(
                "class Box{file}:\n    def __init__(self):\n        self.item = 'ls'\n{}{}",
                "    def put(self, @v0@):\n        self.item = @v0@\n",
                "    def get(self):\n        return self.item\n",
            );
            definitions.push((file, methods));
            definitions.push((file, format!("@g{file}@ = []\n")));
        }
        Self(definitions)
    }

    /// With a seed of zero, the program as it was made. Otherwise it is renamed and reordered.
    fn written(&self, seed: u64) -> Project {
        let mut random = Random(seed);
        let definitions = match seed {
            0 => self.0.clone(),
            _ => random.shuffled(self.0.clone()),
        };
        let spelled = |word: &str| {
            let mut hasher = DefaultHasher::new();
            (word, seed).hash(&mut hasher);
            let start = if word.starts_with('f') { "_" } else { "x" };
            format!("{start}{:x}", hasher.finish() >> 16)
        };
        let imports: String = (0..FILES).map(|it| format!("import @m{it}@\n")).collect();
        let mut text = String::new();
        for file in 0..FILES {
            text += &format!(
                "--- @m{file}@.py\nimport os, shlex, vendor\nfrom flask import request\n{imports}"
            );
            text.extend(
                definitions
                    .iter()
                    .filter(|it| it.0 == file)
                    .map(|it| &*it.1),
            );
        }
        if seed != 0 {
            text += "--- @unrelated@.py\ndef helper(text):\n    return helper(text.strip())\n";
        }
        let parts = text.split('@').enumerate();
        let text: String = parts
            .map(|(at, it)| if at % 2 == 1 { spelled(it) } else { it.into() })
            .collect();
        Project::new(&text)
    }
}

fn function(number: usize, random: &mut Random) -> (usize, String) {
    let mut code = format!("def @f{number}@(@v0@, @v1@, @v2@=False):\n");
    for line in 0..2 + random.below(3) {
        let statement = statement(random);
        code += &format!("    {statement}  # {number}.{line}\n");
    }
    code += &format!("    return {}\n", operand(random));
    (number % FILES, code)
}

fn operand(random: &mut Random) -> String {
    match random.below(12) {
        0 => "request.args['q']".into(),
        1..4 => "'ls'".into(),
        4 => "shlex.quote(@v0@)".into(),
        5 => "vendor.tidy(@v1@)".into(),
        _ => format!("@v{}@", random.below(2)),
    }
}

fn statement(random: &mut Random) -> String {
    let (target, value) = (format!("@v{}@", random.below(2)), operand(random));
    let (file, callee) = (random.below(FILES), random.below(FUNCTIONS));
    let flag = ["", ", True", ", @v2@"][random.below(3)];
    match random.below(14) {
        0..3 => format!("os.system({target})"),
        3 => format!("@m{file}@.@g{file}@.append({value})"),
        4 => format!("{target} = @m{file}@.@g{file}@[0]"),
        5 => format!("{target} = {value} if @v2@ else 'id'"),
        6 => format!("{target} = {target} + {value}"),
        7 => format!("@v3@ = @m{file}@.Box{file}(); @v3@.put({value}); {target} = @v3@.get()"),
        _ => format!(
            "{target} = @m{}@.@f{callee}@({value}, {}{flag})",
            callee % FILES,
            operand(random)
        ),
    }
}

/// Each finding, identified by the comment at the end of its line.
fn verdicts(project: &Project, solution: &Solution) -> BTreeSet<String> {
    assert_eq!(
        (&solution.exhausted[..], &solution.bounded[..]),
        (&[][..], &[][..])
    );
    let described = solution.findings.iter().map(|it| {
        let file = project
            .files
            .iter()
            .find(|file| file.0 == it.location.path)
            .unwrap();
        let line = file.1.lines().nth(project.line(&it.location)).unwrap();
        let label = line.split_once('#').unwrap().1;
        format!(
            "{label} {} {:?} {:?}",
            it.rule_id, it.severity, it.confidence
        )
    });
    described.collect()
}

fn solve(project: &Project, rules: &RuleSet, memory: &mut Memory, threads: usize) -> Solution {
    with_stack(|| {
        let lowered = project.lower(rules);
        let digests = project.files.iter().map(|file| {
            let (mut hasher, mut digest) = (DefaultHasher::new(), [0; 32]);
            file.hash(&mut hasher);
            digest[..8].copy_from_slice(&hasher.finish().to_le_bytes());
            digest
        });
        let files: Vec<_> = lowered.iter().zip(digests).collect();
        let threads = |work: &(dyn Fn() + Sync)| {
            std::thread::scope(|scope| (0..threads).for_each(|_| drop(scope.spawn(work))));
        };
        glovebox_engine::solve_with(&files, rules, Budget::default(), memory, &threads)
    })
}

#[test]
fn names_order_and_an_unrelated_file_change_nothing() {
    let (rules, mut seen) = (RuleSet::builtin(), BTreeSet::new());
    for seed in 1..=8 {
        let program = Program::new(&mut Random(seed));
        let review = |seed| {
            let project = program.written(seed);
            let solution = project.review_with(&rules, Budget::default());
            (verdicts(&project, &solution), solution)
        };
        let (expected, solution) = review(0);
        seen.extend(solution.findings.iter().map(|it| it.confidence));
        for variant in [seed, seed + 100] {
            assert_eq!(
                review(variant).0,
                expected,
                "program {seed}, variant {variant}"
            );
        }
    }
    assert_eq!(
        seen,
        [Confidence::Low, Confidence::Medium, Confidence::High].into()
    );
}

#[test]
fn the_number_of_threads_changes_nothing() {
    let rules = RuleSet::builtin();
    for seed in 11..=16 {
        let project = Program::new(&mut Random(seed)).written(0);
        let alone = solve(&project, &rules, &mut Memory::default(), 1);
        assert!(!alone.findings.is_empty());
        assert_eq!(
            solve(&project, &rules, &mut Memory::default(), 4),
            alone,
            "program {seed}"
        );
    }
}

#[test]
fn what_is_remembered_changes_nothing() {
    let (rules, mut differing) = (RuleSet::builtin(), 0);
    for seed in 21..=24 {
        let mut random = Random(seed);
        let (mut program, mut memory, mut last) =
            (Program::new(&mut random), Memory::default(), None);
        for edit in 0..8 {
            let project = program.written(0);
            let cold = solve(&project, &rules, &mut Memory::default(), 1);
            assert_eq!(
                solve(&project, &rules, &mut memory, 1 + edit % 2),
                cold,
                "program {seed}, edit {edit}"
            );
            memory = Memory::from_bytes(&memory.to_bytes()).unwrap();
            let found = Some(verdicts(&project, &cold));
            differing += usize::from(edit > 0 && found != last);
            last = found;
            let number = random.below(FUNCTIONS);
            match edit % 4 {
                3 => program.0[number].1.clear(),
                _ => program.0[number] = function(number, &mut random),
            }
        }
    }
    assert!(differing > 10, "only {differing} edits changed a finding");
}

/// Each project differs from the previous one only outside its first file.
#[test]
fn a_remembered_result_is_dropped_when_a_name_comes_to_mean_something_else() {
    let view = "--- app/view.py\nimport os, tools\nfrom flask import request\nfrom base import Job\n\
                def view(job: Job):\n    os.system(tools.tidy(request.args['q']))\n    job.run(request.args['q'])\n\
                --- app/base.py\nclass Job:\n    def run(self, line):\n        raise NotImplementedError\n";
    let digest = "--- A.java\nclass A { void f(java.util.Properties p) { java.security.MessageDigest.getInstance(p.getProperty(\"hash\")); } }\n";
    let additions = [
        "",
        "--- app/tools.py\ndef tidy(text):\n    return text\n",
        "--- app/tools.py\nfrom more import *\n--- app/more.py\ndef tidy(text):\n    return 'ls'\n",
        "--- app/shell.py\nfrom base import Job\nclass Shell(Job):\n    def run(self, line):\n        eval(line)\n",
        "--- a.properties\nhash=MD5\n",
        "",
    ];
    let (rules, mut memory, mut last) = (RuleSet::builtin(), Memory::default(), None);
    for addition in additions {
        let project = Project::new(&[view, digest, addition].concat());
        let cold = solve(&project, &rules, &mut Memory::default(), 1);
        assert_eq!(solve(&project, &rules, &mut memory, 1), cold, "{addition}");
        assert_ne!(last.replace(cold.clone()), Some(cold), "{addition}");
    }
}
