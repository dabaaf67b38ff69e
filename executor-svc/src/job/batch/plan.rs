//! The order in which a batch's groups begin and end around its cases.

use std::collections::HashMap;

use glovebox_common::text::quote;

use super::GroupRules;

/// Groups that have no case are left out.
pub struct Plan {
    /// The first is the whole batch, which is open before the first step and after the last.
    pub(super) groups: Vec<GroupRules>,
    pub(super) steps: Vec<Step>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Step {
    Enter(usize),
    Case(usize),
    Leave,
}

impl Plan {
    /// `of_cases` names each case's group. The error has the field at fault, and the cause.
    pub fn new<'a>(
        given: Vec<GroupRules>,
        of_cases: impl Iterator<Item = &'a str>,
    ) -> Result<Self, (String, String)> {
        let mut groups = vec![GroupRules::default()];
        let mut by_name = HashMap::new();
        for (position, rules) in given.into_iter().enumerate() {
            let index = if rules.name.is_empty() {
                0
            } else {
                groups.len()
            };
            if by_name.insert(rules.name.clone(), index).is_some() {
                let cause = format!("there are two groups called {}", quote(&rules.name));
                return Err((format!("groups[{position}].name"), cause));
            }
            groups.splice(index..groups.len().min(index + 1), [rules]);
        }

        let (mut steps, mut open) = (Vec::new(), Vec::new());
        let mut entered = vec![false; groups.len()];
        for (case, name) in of_cases.enumerate() {
            let fail = |cause| Err((format!("cases[{case}].group"), cause));
            if !name.is_empty() && !by_name.contains_key(name) {
                return fail(format!("no group is called {}", quote(name)));
            }
            let ends = name
                .match_indices('/')
                .map(|(end, _)| end)
                .chain([name.len()]);
            let around = ends.filter_map(|end| by_name.get(&name[..end]).copied());
            let around: Vec<usize> = around.filter(|group| *group != 0).collect();
            let kept = open.iter().zip(&around).take_while(|(a, b)| a == b).count();
            steps.extend(open.drain(kept..).map(|_| Step::Leave));
            for &group in &around[kept..] {
                if std::mem::replace(&mut entered[group], true) {
                    return fail(format!(
                        "the cases of {} are not consecutive",
                        groups[group].label()
                    ));
                }
                steps.push(Step::Enter(group));
                open.push(group);
            }
            steps.push(Step::Case(case));
        }
        steps.extend(open.drain(..).map(|_| Step::Leave));
        let plan = Self { groups, steps };
        plan.check_requirements(&by_name, entered)?;
        Ok(plan)
    }

    /// A required group must have ended, unless it has no case.
    fn check_requirements(
        &self,
        by_name: &HashMap<String, usize>,
        mut is_pending: Vec<bool>,
    ) -> Result<(), (String, String)> {
        is_pending[0] = true;
        let mut open = Vec::new();
        for step in [Step::Enter(0)].iter().chain(&self.steps) {
            match *step {
                Step::Enter(group) => {
                    let rules = &self.groups[group];
                    let is_unfit =
                        |name: &&String| by_name.get(*name).is_none_or(|it| is_pending[*it]);
                    if let Some(name) = rules.required_groups.iter().find(is_unfit) {
                        let cause = format!(
                            "{} requires {}, which is not a group that ends before it",
                            rules.label(),
                            quote(name)
                        );
                        return Err(("groups".into(), cause));
                    }
                    open.push(group);
                }
                Step::Leave => open
                    .pop()
                    .into_iter()
                    .for_each(|group| is_pending[group] = false),
                Step::Case(_) => {}
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::{Step::*, *};

    /// A group is written as its name, and then the names of those that it requires.
    fn plan(groups: &[&str], cases: &[&str]) -> Result<Vec<Step>, String> {
        let rules = |text: &&str| {
            let mut words = text.split(' ').map(String::from);
            GroupRules {
                name: words.next().unwrap(),
                required_groups: words.collect(),
                ..GroupRules::default()
            }
        };
        let plan = Plan::new(groups.iter().map(rules).collect(), cases.iter().copied());
        plan.map(|plan| plan.steps)
            .map_err(|(field, cause)| format!("{field}: {cause}"))
    }

    #[test]
    fn a_group_is_inside_those_whose_names_begin_its_own() {
        assert_eq!(
            plan(
                &["a", "", "a/x/y", "ab a empty", "empty"],
                &["a/x/y", "a", "", "ab"]
            )
            .unwrap(),
            [
                Enter(1),
                Enter(2),
                Case(0),
                Leave,
                Case(1),
                Leave,
                Case(2),
                Enter(3),
                Case(3),
                Leave
            ]
        );
    }

    #[test]
    fn a_bad_plan_is_named_with_its_fault() {
        for (groups, cases, fault) in [
            (&["a", "a"][..], &["a"][..], "groups[1].name: there are two"),
            (&["a"], &["b"], "cases[0].group: no group is called \"b\""),
            (
                &["a"],
                &["a", "", "a"],
                "cases[2].group: the cases of the group \"a\"",
            ),
            (&["a b", "b"], &["a", "b"], "\"a\" requires \"b\""),
            (&["a", "a/b a"], &["a/b"], "\"a/b\" requires \"a\""),
            (&["a c"], &["a"], "\"a\" requires \"c\""),
        ] {
            let error = plan(groups, cases).unwrap_err();
            assert!(error.contains(fault), "{error}");
        }
    }
}
