//! The built-in rules.

use glovebox_engine::RuleSet;

#[test]
fn rule_files_are_sound() {
    assert_eq!(RuleSet::builtin().check(), Ok(()));
}

#[test]
fn every_rule_has_a_weakness_help_and_examples_on_both_sides() {
    let catalogue = RuleSet::builtin().catalogue();
    assert!(!catalogue.is_empty());
    for rule in catalogue {
        assert!(!rule.cwes.is_empty(), "{} has no CWE", rule.id);
        let (prose, examples) = rule.help.split_once("Reported:").expect(&rule.id);
        assert!(prose.len() > 40, "{} has no help", rule.id);
        assert!(
            examples.contains("Repaired:"),
            "{} has no good example",
            rule.id
        );
    }
}

#[test]
fn every_example_behaves_as_its_rule_says() {
    let rules = RuleSet::builtin();
    let outcomes = rules
        .catalogue()
        .into_iter()
        .filter_map(|rule| rules.test(&rule.id));
    let failures: Vec<_> = outcomes
        .flat_map(|it| it.failures)
        .map(|it| it.to_string())
        .collect();
    assert!(failures.is_empty(), "\n{}", failures.join("\n"));
}
