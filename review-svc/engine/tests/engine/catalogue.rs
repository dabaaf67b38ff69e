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
    let mut failures = Vec::new();
    for rule in rules.catalogue() {
        let outcome = rules.test(&rule.id).expect(&rule.id);
        if outcome.passed < 2 {
            failures.push(format!("{}: fewer than two examples passed", rule.id));
        }
        failures.extend(outcome.failures.iter().map(ToString::to_string));
    }
    assert!(failures.is_empty(), "\n{}", failures.join("\n"));
}
