//! Solves a project in pieces when a worker fails on the whole of it.
//!
//! Each language is tried alone. One that fails is halved until its pieces can be solved, or until
//! the files at fault are alone. If there are such files, the others are then put together again.

use std::collections::{BTreeMap, HashMap};

use glovebox_engine::{Language, Solution};

use crate::worker::Failure;

/// The most attempts for one language. It is enough to isolate two failing files among a hundred
/// thousand.
const MAX_ATTEMPTS: usize = 70;

pub(super) type Attempt = Result<Solution, Failure>;
/// Indices of members, in order.
type Set = Vec<usize>;

pub(super) trait Solver {
    /// The outer error is the service's fault; the inner one is the files'.
    async fn solve(&mut self, indices: &[usize]) -> Result<Attempt, Failure>;
}

/// A file with lowered code.
pub(super) struct Member<'a> {
    pub path: &'a str,
    /// `None` for a manifest or the like, which the files of any language may need.
    pub language: Option<Language>,
    pub size: usize,
}

/// The result. Each member is either in one solved piece, or among the files that failed.
#[derive(Default)]
pub(super) struct Division {
    pub pieces: Vec<(Set, Solution)>,
    pub culprits: BTreeMap<usize, Failure>,
}

/// `members` are sorted by path, and together have just ended in `failure`.
pub(super) async fn divide(
    members: &[Member<'_>],
    failure: Failure,
    solver: impl Solver,
) -> Result<Division, Failure> {
    let mut groups: BTreeMap<Option<Language>, Set> = BTreeMap::new();
    for (index, member) in members.iter().enumerate() {
        let family = member.language.map(family);
        groups.entry(family).or_default().push(index);
    }
    let mut divider = Divider {
        members,
        solver,
        manifests: Set::new(),
        failures: HashMap::from([((0..members.len()).collect(), failure)]),
    };
    let mut whole = Division::default();
    // The manifests come first.
    for (family, group) in groups {
        let division = divider.halve(group).await?;
        if let (None, [(manifests, _)]) = (family, &division.pieces[..]) {
            divider.manifests.clone_from(manifests);
        }
        whole.pieces.extend(division.pieces);
        whole.culprits.extend(division.culprits);
    }
    let mut whole = divider.rejoin(whole).await?;
    // The manifests were solved with every piece, so they need no piece of their own.
    if !divider.manifests.is_empty() && whole.pieces.len() > 1 {
        let (manifests, _) = whole.pieces.remove(0);
        whole.pieces[0].0.extend(manifests);
    }
    Ok(whole)
}

struct Divider<'a, S> {
    members: &'a [Member<'a>],
    solver: S,
    /// Solved along with every piece.
    manifests: Set,
    /// So that no set fails twice.
    failures: HashMap<Set, Failure>,
}

impl<S: Solver> Divider<'_, S> {
    async fn halve(&mut self, group: Set) -> Result<Division, Failure> {
        let mut division = Division::default();
        let mut pending = vec![group];
        let mut attempts = 0;
        while let Some(mut set) = pending.pop() {
            attempts += 1;
            match self.attempt(&set).await? {
                Ok(solution) => division.pieces.push((set, solution)),
                Err(_) if set.len() > 1 && attempts + pending.len() + 2 <= MAX_ATTEMPTS => {
                    let second = set.split_off(self.middle(&set));
                    pending.extend([second, set]);
                }
                Err(failure) => {
                    let blamed = set.into_iter().map(|index| (index, failure.clone()));
                    division.culprits.extend(blamed);
                }
            }
        }
        self.rejoin(division).await
    }

    /// Makes one piece of them all, if they can be solved together without the culprits.
    async fn rejoin(&mut self, mut division: Division) -> Result<Division, Failure> {
        if division.pieces.len() > 1 {
            let sets = division.pieces.iter().flat_map(|(set, _)| set);
            let mut rest: Set = sets.copied().collect();
            rest.sort_unstable();
            if let Ok(solution) = self.attempt(&rest).await? {
                division.pieces = vec![(rest, solution)];
            }
        }
        Ok(division)
    }

    async fn attempt(&mut self, set: &[usize]) -> Result<Attempt, Failure> {
        let mut set = [set, &self.manifests].concat();
        set.sort_unstable();
        set.dedup();
        if let Some(failure) = self.failures.get(&set) {
            return Ok(Err(failure.clone()));
        }
        let attempt = self.solver.solve(&set).await?;
        Ok(attempt.inspect_err(|failure| drop(self.failures.insert(set, failure.clone()))))
    }

    /// Where to cut two or more files. Most data stays within a directory, so of the cuts that
    /// leave each side a third of the code, this is the one nearest the project's root.
    fn middle(&self, set: &[usize]) -> usize {
        let total: usize = set.iter().map(|index| self.members[*index].size).sum();
        let mut before = 0;
        let cuts = set.array_windows().zip(1..).map(|([left, right], cut)| {
            let (left, right) = (&self.members[*left], &self.members[*right]);
            before += left.size;
            let imbalance = before.abs_diff(total - before);
            let steps = left.path.split('/').zip(right.path.split('/'));
            let depth = steps.take_while(|(a, b)| a == b).count();
            (imbalance.max(total / 3), depth, imbalance, cut)
        });
        cuts.min().map_or(1, |(.., cut)| cut)
    }
}

/// Languages whose files import each other are kept together.
fn family(language: Language) -> Language {
    match language {
        Language::TypeScript => Language::JavaScript,
        Language::Cpp => Language::C,
        other => other,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Fails on a file named `bad`, and on more than `capacity` files.
    struct Limited<'a> {
        paths: &'a [&'a str],
        capacity: usize,
    }

    impl Solver for Limited<'_> {
        async fn solve(&mut self, indices: &[usize]) -> Result<Attempt, Failure> {
            let paths: Vec<String> = indices.iter().map(|it| self.paths[*it].into()).collect();
            if paths.len() > self.capacity || paths.iter().any(|it| it.contains("bad")) {
                return Ok(Err(Failure::BadReply));
            }
            Ok(Ok(Solution {
                exhausted: paths,
                ..Solution::default()
            }))
        }
    }

    /// The files that were solved together for each piece, and the culprits.
    async fn divided(paths: &'static str, capacity: usize) -> (Vec<String>, String) {
        let paths: &[&'static str] = &paths.split(' ').collect::<Vec<_>>();
        let member = |path: &&'static str| Member {
            path,
            language: (Language::ALL.into_iter()).find(|it| path.ends_with(it.extension())),
            size: 100,
        };
        let members: Vec<Member> = paths.iter().map(member).collect();
        let solver = Limited { paths, capacity };
        let division = divide(&members, Failure::BadReply, solver).await.unwrap();
        let in_pieces = division.pieces.iter().flat_map(|(set, _)| set);
        let mut all: Set = in_pieces.chain(division.culprits.keys()).copied().collect();
        all.sort_unstable();
        assert_eq!(all, (0..paths.len()).collect::<Set>());
        let pieces = division.pieces.iter().map(|(_, it)| it.exhausted.join(" "));
        let culprits: Vec<&str> = division.culprits.keys().map(|it| paths[*it]).collect();
        (pieces.collect(), culprits.join(" "))
    }

    #[tokio::test]
    async fn the_files_at_fault_fail_alone_and_the_rest_stay_together() {
        let (pieces, culprits) = divided("a.py bad.py bad.xml c.go d.py e.xml", 9).await;
        assert_eq!(pieces, ["a.py c.go d.py e.xml"]);
        assert_eq!(culprits, "bad.py bad.xml");
    }

    #[tokio::test]
    async fn a_project_that_is_too_large_is_divided_by_language_and_then_by_directory() {
        let paths = "a.js b.ts m.xml x/1.py x/2.py y/1.py y/2.py y/3.py y/4.py";
        let (pieces, culprits) = divided(paths, 5).await;
        let expected = [
            "m.xml x/1.py x/2.py",
            "m.xml y/1.py y/2.py y/3.py y/4.py",
            "a.js b.ts m.xml",
        ];
        assert_eq!(pieces, expected);
        assert_eq!(culprits, "");
    }

    #[tokio::test]
    async fn a_language_that_uses_up_its_attempts_fails_no_other() {
        let bad: String = (100..400).map(|it| format!("bad{it}.py ")).collect();
        let (pieces, culprits) = divided(format!("{bad}z.go").leak(), 999).await;
        assert_eq!(pieces, ["z.go"]);
        assert_eq!(culprits, bad.trim_end());
    }
}
