use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use regex::Regex;

use super::*;
use crate::Language::{Bash, Go, Java, JavaScript, Php, Python, Ruby};

fn searched(spelling: &str, language: Language) -> Pattern {
    Pattern::parse(spelling, language, MatchExtent::Anywhere).expect(spelling)
}

fn keeps_out(spelling: &str, language: Language, sign: u8) -> bool {
    !searched(spelling, language).admitted().has(sign)
}

#[test]
fn each_alternative_needs_its_own_anchors() {
    for whole in [r"^\w+$", r"^a$|^b$", r"^(a|b)$", r"(^a|^b)$", r"\A\d*\Z"] {
        assert!(keeps_out(whole, Python, b';'), "{whole}");
    }
    for partial in [
        r"\w+$", r"^\w+", r"^a|b$", r"^a$|b", r"(^a)?$", r"(?m)^a$", r"^a\$",
    ] {
        assert!(!keeps_out(partial, Python, b';'), "{partial}");
    }
}

#[test]
fn the_function_can_supply_the_anchors() {
    let admits = |spelling, extent| {
        Pattern::parse(spelling, Python, extent)
            .unwrap()
            .admits(";")
    };
    assert!(admits(r"\w+", MatchExtent::Start));
    assert!(!admits(r"\w+$", MatchExtent::Start));
    assert!(!admits(r"a|b", MatchExtent::Whole));
}

#[test]
fn dialects_are_read_as_their_engines_read_them() {
    let cases = [
        (Ruby, r"^\w+$", false),
        (Ruby, r"(?g)\A\h+\z", true),
        (Php, r"/^\w+$/iD", true),
        (Php, r"{^[[:alnum:]\h]++$}", true),
        (Php, r"#^\w+$#m", false),
        (Php, r"/^[[:punct:]]+$/", false),
        (JavaScript, r"(?g)^[\w-.\/\_]+$", true),
        (JavaScript, r"\A\w+\z", false),
        (JavaScript, r"^[^]+$", false),
        (JavaScript, r"^[\u0020-\u007e]+$", false),
        (Java, r"^[\p{Alnum}\p{L}]+$", true),
        (Java, r"^[\p{Graph}&&[^;]]+$", true),
        (Java, r"^\Qa;\E$", false),
        (Python, r"^[+-=]{,8}$", false),
        (Python, r"^(?=.*\d)(?P<name>\w+)(?<!_)$", true),
        (Python, r"^(?=(.*))\1$", false),
        (Python, r"^(?!.*;).*$", true),
        (Python, r"^(?!.*;)[^<]*$", false),
        (Python, "(?x) ^ \\w+ # [ or ;\n $", true),
        (Python, "^[\u{fffc}]+$", false),
        (Python, "^a\u{fffc}$", false),
        (Go, r"^\pL{1,3}{$", true),
        (Bash, r"^[]a-z\]+$", true),
    ];
    for (language, spelling, expected) in cases {
        assert_eq!(keeps_out(spelling, language, b';'), expected, "{spelling}");
    }
}

#[test]
fn what_is_not_understood_is_not_read() {
    let deep = "(".repeat(2000) + &")".repeat(2000);
    for spelling in [
        "[a", "a)", "(a", r"\K", "(?R)", "(?(1)a)", "[z-a]", "\\", &deep,
    ] {
        assert!(
            Pattern::parse(spelling, Java, MatchExtent::Whole).is_none(),
            "{spelling}"
        );
    }
    for spelling in ["abc", "/a", "/a/A", "/a/\u{fffc}"] {
        assert!(
            Pattern::parse(spelling, Php, MatchExtent::Whole).is_none(),
            "{spelling}"
        );
    }
}

#[test]
fn sequences_are_told_from_their_characters() {
    assert!(!searched(r"^\w+(\.\w+)*(/\w+)*$", Python).admits(".."));
    assert!(!searched(r"^(?!.*\.\.)[\w./]+$", Python).admits(".."));
    assert!(searched(r"^(?!\.\.)[\w./]+$", Python).admits(".."));
    assert!(!searched(r"^/(?!/)", Python).admits_at_start("//"));
    assert!(searched(r"^/", Python).admits_at_start("//"));
    assert!(searched(r"(^|/)\.\.(/|$)", Python).refuses("/../"));
    assert!(!searched(r"^\.\.", Python).refuses("/../"));
}

#[test]
fn a_character_is_refused_only_if_it_matches_alone() {
    let refused = searched(r"[;&]|\|\||<(?=s)|^`|'+", Python).refused();
    assert_eq!(refused, Characters::of(";&'"));
    let whole = |spelling| {
        Pattern::parse(spelling, Java, MatchExtent::Whole)
            .unwrap()
            .refused()
    };
    assert_eq!(whole("(?s).*[<>].*"), Characters::of("<>"));
    assert_eq!(whole(".*[<>].*"), Characters::NONE);
    assert_eq!(whole("[<>]"), Characters::NONE);
}

#[test]
fn prefixes_follow_the_alternatives() {
    let prefixes = searched(r"(?i)^https?://\w+\.a\.org(/|$)", Python).prefixes();
    assert_eq!(prefixes.len(), 4);
    assert!(prefixes.contains(&format!("http://{WORD}.a.org/")));
    assert_eq!(
        searched("^https://a.org/", Python).prefixes(),
        ["https://a"]
    );
    assert_eq!(searched("https://a/", Python).prefixes(), [""]);
}

fn expressions() -> impl Strategy<Value = String> {
    let atoms = [
        "a", ";", "/", r"\.", ".", "(?s:.*)", r"\w", r"\W", "[^;]", "[+-;]", "[a/]", "^", "$",
        "(?m:^)", "(?m:$)", r"\b", "",
    ];
    let atom = prop::sample::select(atoms.to_vec()).prop_map(String::from);
    let tree = atom.prop_recursive(3, 12, 3, |inner| {
        let several = prop::collection::vec(inner.clone(), 2..4);
        let repeats = prop::sample::select(vec!["*", "+", "?", "*?", "{2}", "{0,2}", ""]);
        prop_oneof![
            several.clone().prop_map(|it| it.concat()),
            several.prop_map(|it| it.join("|")),
            (inner, repeats).prop_map(|(it, repeat)| format!("({it}){repeat}")),
        ]
    });
    ("\\^?", tree, "\\$?").prop_map(|(start, body, end)| start + &body + &end)
}

/// Every text of up to four characters from a small alphabet.
fn texts() -> Vec<String> {
    let mut all = vec![String::new()];
    for index in 0..1 + 5 + 25 + 125 {
        all.extend(["a", ";", "/", ".", "\n"].map(|it| all[index].clone() + it));
    }
    all
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 400,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn every_claim_holds_for_a_real_engine(
        spelling in expressions(),
        extent in prop::sample::select(vec![MatchExtent::Anywhere, MatchExtent::Start, MatchExtent::Whole]),
    ) {
        let pattern = Pattern::parse(&spelling, Go, extent).unwrap();
        let regex = Regex::new(&match extent {
            MatchExtent::Anywhere => spelling.clone(),
            MatchExtent::Start => format!(r"\A(?:{spelling})"),
            MatchExtent::Whole => format!(r"\A(?:{spelling})\z"),
        }).unwrap();
        let (admitted, refused, replaced) = (pattern.admitted(), pattern.refused(), pattern.replaced());
        let (prefixes, replaces_dots) = (pattern.prefixes(), pattern.replaces_double_dots());
        let sequences = ["..", "//", "/..", ";"]
            .map(|it| (it, pattern.admits(it), pattern.admits_at_start(it), pattern.refuses(it)));
        for text in texts() {
            let is_match = regex.is_match(&text);
            for (sequence, admits, admits_at_start, refuses) in sequences {
                prop_assert!(admits || !is_match || !text.contains(sequence), "{text:?}");
                prop_assert!(admits_at_start || !is_match || !text.starts_with(sequence), "{text:?}");
                prop_assert!(is_match || !refuses || !text.contains(sequence), "{text:?}");
            }
            if is_match {
                prop_assert!(admitted.includes(Characters::of(&text)), "{text:?}");
                let ended = format!("{text}{END}");
                let leads = |it: &String| ended.starts_with(it.split(WORD).next().unwrap());
                prop_assert!(prefixes.iter().any(leads), "{text:?}");
            } else {
                prop_assert!(!text.bytes().any(|it| refused.has(it)), "{text:?}");
            }
            if extent == MatchExtent::Anywhere {
                let left = regex.replace_all(&text, "");
                prop_assert!(!left.bytes().any(|it| replaced.has(it)), "{text:?}");
                prop_assert!(!replaces_dots || !left.contains(".."), "{text:?}");
            }
        }
    }

    #[test]
    fn any_spelling_is_read_or_refused(
        spelling in r"[\[\](){}\\^$|?*+,:<>=!#&/ \-.01PpQEkxué\u{fffc}]{0,14}",
        language in prop::sample::select(Language::ALL.to_vec()),
    ) {
        if let Some(pattern) = Pattern::parse(&spelling, language, MatchExtent::Whole) {
            prop_assert!(!pattern.prefixes().is_empty());
        }
    }
}
