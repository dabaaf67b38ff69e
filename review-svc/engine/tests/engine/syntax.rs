//! Valid syntax that the grammars lack parses, and hides no code.

use std::time::{Duration, Instant};

use glovebox_engine::Language::{self, *};
use glovebox_engine::tree_sitter::Tree;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

/// Each has a construct that its grammar lacks. `probe` is code in or beside that construct.
const VALID: &[(Language, &str)] = &[
    (TypeScript, "db.raw<{ id: number }>`a ${probe()}`;"),
    (
        TypeScript,
        "const Box = styled.p<{\n  on: () => void;\n}>`\n${probe}`;",
    ),
    (
        TypeScript,
        "load<typeof import('./a')>(); await import('b').then(probe);",
    ),
    (
        TypeScript,
        "let all: import('./a').List<string>[] = probe();",
    ),
    (
        TypeScript,
        "let a = <a href='?b=1&c'>Q&A && more {d & probe()}</a>;",
    ),
    (JavaScript, "let a = <p>this & that {b && probe()}</p>;"),
    (
        JavaScript,
        "String.raw`C:\\users\\${a}${probe()}`; b = 'c\0';",
    ),
    (
        TypeScript,
        "export type * as a from 'a'; import defer * as b from 'b';",
    ),
    (
        JavaScript,
        "export { a } from './a.json' with { type: 'json' };",
    ),
    (TypeScript, "interface Pipe<in A, out B, in out C> {}"),
    (TypeScript, "class A { static accessor b = probe(); }"),
    (
        TypeScript,
        "abstract class A { abstract override readonly b: C; }",
    ),
    (TypeScript, "interface A {\n  name: string\n  in: string\n}"),
    (TypeScript, "interface A {\n  (b: B): C\n  <D>(d: D): D\n}"),
    (
        TypeScript,
        "interface A {\n  name: string\n  in_stock: boolean\n}",
    ),
    (
        TypeScript,
        "declare module 'a' {\n  global {\n    var b: C;\n  }\n}",
    ),
    (JavaScript, "let a = <Fade.default in={probe()} />;"),
    (JavaScript, "using(probe());"),
    (
        TypeScript,
        "let a: (any) => void; type B = [symbol: string];",
    ),
    (
        Python,
        "def first[A = list[int], B: str = str](a=probe()): ...",
    ),
    (Python, "lazy import json\nlazy from os import path"),
    (Python, "line = f'{probe():=^40}'"),
    (Go, "package a\nvar b, c = new(probe(1) + 2), new([]int)"),
    (Go, "package a\nfunc (l List) Map[B any](b B) { probe() }"),
    (Php, "<p><?= join(', ', $a), probe(), ',' ?>, and</p>"),
    (Php, "<?xml version=\"1.0\"?><a><?php probe() ?></a>"),
    (Php, "<?php\n(void) probe();"),
    (
        Php,
        "<?php class A { function __construct(final public int $b) {} }",
    ),
    (Php, "<?php swap(old: 1, new: probe());"),
    (Php, "<?php echo \"$row[class]\";"),
    (Php, "<?php echo \"<td class='$a'>$row->protected</td>\";"),
    (Php, "<?php use A\\{B, C,};"),
    (Ruby, "def a(&)\n  div id: probe, &\nend"),
    (Ruby, "a\n  && b\n  || probe"),
    (Bash, "a() { if b; then probe; fi }"),
    (Bash, "if [[ -n $a ]] then probe; fi"),
    (Bash, "for word do\n  probe\ndone"),
    (Bash, "exec 3<>file"),
    (Bash, "rm !(a|b.txt); probe"),
    (Bash, "if [[ $a = *' '* ]]; then probe; fi"),
    (Bash, "[ -n \"$a\" -a \\( -f b -o -f c \\) ]"),
    (Bash, "echo $((10#$a + 1))"),
    (Bash, "echo ${a:$b:1}"),
    (Kotlin, "@Table(indexes = [])\nclass A"),
    (
        Kotlin,
        "fun a() {\n  val b = c\n  (b as? C)?.d = probe()\n}",
    ),
    (Kotlin, "fun a() {\n  if (b) c(); else probe()\n}"),
    (
        Kotlin,
        "class A {\n  companion object { val b = probe() }\n}",
    ),
    (CSharp, "var a = $\"{probe::HH/mm}\";"),
    (Kotlin, "context(log: Log)\nfun a() {}"),
    (Kotlin, "class A { fun b() = probe() }"),
];

fn parse(language: Language, text: &str) -> Tree {
    let deadline = Instant::now() + Duration::from_secs(600);
    glovebox_engine::parse(language, "a.tsx", text, deadline).unwrap()
}

/// Whether `probe` is a name of its own in the tree, and so neither blanked nor part of a string.
fn shows_probe(text: &str, tree: &Tree) -> bool {
    text.match_indices("probe").all(|(start, word)| {
        let (root, end) = (tree.root_node(), start + word.len());
        let node = root.descendant_for_byte_range(start, end).unwrap();
        node.byte_range() == (start..end)
    })
}

#[test]
fn valid_syntax_parses_with_its_code_in_sight() {
    let fails = |(language, text): &&(Language, &str)| {
        let tree = parse(*language, &format!("{text}\n"));
        tree.root_node().has_error() || !shows_probe(text, &tree)
    };
    let failures = Vec::from_iter(VALID.iter().filter(fails));
    assert!(failures.is_empty(), "{failures:#?}");
}

#[test]
fn go_needs_no_line_break_at_its_end() {
    let text = "package a\ntype B struct{}";
    let tree = parse(Go, text);
    assert!(!tree.root_node().has_error());
    assert_eq!(tree.root_node().end_byte(), text.len());
}

#[test]
fn an_error_beside_it_is_still_an_error() {
    for (language, text) in VALID {
        let opening = if text.ends_with('>') { "<?php" } else { "" };
        let broken = format!("{text}\n{opening} if ( ] ) )");
        assert!(parse(*language, &broken).root_node().has_error(), "{text}");
    }
    for (language, text) in [
        (JavaScript, "let a = b & ;"),
        (Python, "def a(b) = 1"),
        (Php, "<?php $a, $b;"),
        (Go, "package a\nvar b = new(1 2)"),
    ] {
        assert!(parse(language, text).root_node().has_error(), "{text}");
    }
}

#[test]
fn code_that_only_resembles_a_gap_is_left_as_it_is() {
    for (language, text, kind) in [
        (TypeScript, "import('probe'); a<{}>``;", "string_fragment"),
        (TypeScript, "a < probe() >`b`; c<{}>``;", "call_expression"),
        (Bash, "!(probe); a() { if b; then c; fi }", "command_name"),
    ] {
        let (tree, start) = (parse(language, text), text.find("probe").unwrap());
        let node = tree.root_node().descendant_for_byte_range(start, start + 5);
        let mut around = std::iter::successors(node, |it| it.parent()).take(2);
        assert!(around.any(|it| it.kind() == kind), "{text}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::with_cases(1000)
    })]

    /// Lowerings slice the file by the tree's offsets.
    #[test]
    fn no_node_of_spliced_samples_splits_a_character(
        (language, first) in select(VALID),
        (_, second) in select(VALID),
        cuts in any::<[Index; 2]>(),
        joint in "[é€$\"'&<>\\\\{(\\[ \n]{0,4}",
    ) {
        let head = &first[..cuts[0].index(first.len() + 1)];
        let text = format!("{head}{joint}{}", &second[cuts[1].index(second.len())..]);
        let tree = parse(language, &text);
        let mut pending = vec![tree.root_node()];
        while let Some(node) = pending.pop() {
            prop_assert!(text.get(node.byte_range()).is_some());
            pending.extend(node.children(&mut node.walk()));
        }
    }
}
