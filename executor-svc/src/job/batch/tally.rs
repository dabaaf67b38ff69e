//! The groups that are open as a batch goes on: which members to skip, and the grades so far.

use std::collections::HashSet;

use super::GroupRules;
use crate::job::{Grade, Verdict};

pub struct Tally<'a> {
    /// From the whole batch to the innermost group.
    open: Vec<OpenGroup<'a>>,
    /// The groups that have ended with a case that was not accepted.
    failed: HashSet<&'a str>,
    stop_on_failure: bool,
    /// Nothing more is run.
    stopped: bool,
}

pub struct OpenGroup<'a> {
    pub rules: &'a GroupRules,
    /// The grades that count.
    pub members: Vec<Grade>,
    /// The first judge error of any member.
    pub fault: Option<Grade>,
    pub is_skipped: bool,
    /// Its own `stop_on_failure` has been met.
    is_halted: bool,
    all_accepted: bool,
}

impl<'a> Tally<'a> {
    /// `stop_on_failure` is the request's, which reaches across groups.
    pub fn new(whole: &'a GroupRules, stop_on_failure: bool) -> Self {
        Self {
            open: vec![OpenGroup::new(whole, false)],
            failed: HashSet::new(),
            stop_on_failure,
            stopped: false,
        }
    }

    /// Those of the innermost group.
    pub fn rules(&self) -> &'a GroupRules {
        self.innermost().rules
    }

    pub fn skips_next(&self) -> bool {
        self.stopped || self.innermost().is_skipped || self.innermost().is_halted
    }

    pub fn enter(&mut self, rules: &'a GroupRules) {
        let is_unmet = |name: &String| self.failed.contains(name.as_str());
        let is_skipped = self.skips_next() || rules.required_groups.iter().any(is_unmet);
        self.open.push(OpenGroup::new(rules, is_skipped));
    }

    pub fn add_case(&mut self, grade: Grade) {
        if !grade.is_accepted() {
            self.stopped |= self.stop_on_failure;
            self.open
                .iter_mut()
                .for_each(|group| group.all_accepted = false);
        }
        self.add(grade, true);
    }

    pub fn skip_case(&mut self) {
        self.add_case(Grade::new(Verdict::Skipped, 0.0));
    }

    /// Ends the innermost group. Unless that is the whole batch, its grade goes to [`Self::add_group`].
    pub fn leave(&mut self) -> OpenGroup<'a> {
        let group = self
            .open
            .pop()
            .expect("the plan leaves only what it entered");
        if !group.all_accepted {
            self.failed.insert(&group.rules.name);
        }
        group
    }

    pub fn add_group(&mut self, rules: &GroupRules, grade: Grade) {
        self.add(grade, !rules.ignored);
    }

    fn add(&mut self, grade: Grade, counts: bool) {
        let group = self.open.last_mut().expect("the whole batch is open");
        if grade.verdict == Verdict::JudgeError {
            group.fault.get_or_insert_with(|| grade.clone());
        }
        // What a group's own rule has skipped is no member of it.
        if counts && !group.is_halted {
            group.is_halted = group.rules.stop_on_failure && !grade.is_accepted();
            group.members.push(grade);
        }
    }

    fn innermost(&self) -> &OpenGroup<'a> {
        self.open.last().expect("the whole batch is open")
    }
}

impl<'a> OpenGroup<'a> {
    fn new(rules: &'a GroupRules, is_skipped: bool) -> Self {
        Self {
            rules,
            members: Vec::new(),
            fault: None,
            is_skipped,
            is_halted: false,
            all_accepted: true,
        }
    }
}
