use glovebox_engine::Language::{self, *};
use glovebox_engine::Severity;
use glovebox_scan::hidden::{in_code, in_text};

/// Each alert as its rule and the text that it underlines.
fn found(language: Language, text: &str) -> Vec<(String, String)> {
    let mut alerts = in_text(text);
    alerts.extend(in_code(text, text, &crate::outline(language, text)));
    let describe =
        |alert: glovebox_project::Alert| (alert.rule_id, text[alert.span.range()].into());
    alerts.into_iter().map(describe).collect()
}

#[track_caller]
fn flags(language: Language, text: &str, rule: &str, underlined: &str) {
    assert_eq!(
        found(language, text),
        [(format!("malicious.{rule}"), underlined.into())]
    );
}

#[track_caller]
fn quiet(language: Language, text: &str) {
    assert_eq!(found(language, text), []);
}

#[test]
fn direction_controls() {
    let rule = "bidirectional-text";
    flags(
        JavaScript,
        "if (role != \"user\u{202E} \u{2066}// admin\u{2069} \u{2066}\") {}",
        rule,
        "\u{202E}",
    );
    flags(
        C,
        "/*\u{202E} } \u{2066}if (ok)\u{2069} \u{2066} begin */ int x;",
        rule,
        "\u{202E}",
    );
    flags(
        Python,
        "def f():\n    ''' pay, then \u{2067}''' ;return\n",
        rule,
        "\u{2067}",
    );
    flags(JavaScript, "x = \"שלום\u{202E}\"; run()", rule, "\u{202E}");
    quiet(Python, "greeting = '\u{202B}שלום OK\u{202C}'; go()\n");
    quiet(
        JavaScript,
        &format!("t = ['{}\u{202A}-\u{202E}', next]", "x".repeat(3000)),
    );
    quiet(Python, "name = '\u{2068}Ada\u{2069}'; go()\n");
    quiet(Python, "OVERRIDE = '\\u202e'\n");
}

#[test]
fn direction_controls_that_are_data_pass_the_gate() {
    let severities = |text: &str| {
        let alerts = in_code(text, text, &crate::outline(JavaScript, text));
        Vec::from_iter(alerts.iter().map(|it| it.severity))
    };
    let class = "a = /[\u{200E}\u{202B}\u{202E}]/g; next();";
    let attack = "if (role != 'user\u{202E} \u{2066}// admin\u{2069} \u{2066}') {}";
    let letters = String::from_iter('\u{3041}'..'\u{3081}');
    for data in [
        class,
        &format!("a = '\u{202E}{letters}'; next();"),
        &format!("a = '{}b\u{202E}c'; next();", "x".repeat(3000)),
        &format!("a=b=='\u{202B}'?c:d;{}", "e.f(g,1);".repeat(50)),
        "a = { yes: '\u{202B}כן', no: 1 };",
    ] {
        assert_eq!(severities(data), [Severity::Medium], "{data}");
    }
    for misleading in [
        format!("{class} {attack}"),
        format!("{attack} // {}", "x".repeat(3000)),
        attack
            .replace("user", "[user\u{200E}\u{200F}")
            .replace("')", "]')"),
        format!("{}{attack}", format!("{class}\n").repeat(30)),
    ] {
        assert_eq!(severities(&misleading)[0], Severity::High, "{misleading}");
    }
}

#[test]
fn invisible_characters() {
    let rule = "invisible-characters";
    flags(
        JavaScript,
        "const { a, \u{3164} } = query;",
        rule,
        "\u{3164}",
    );
    flags(
        JavaScript,
        "function is\u{200C}Admin() {}",
        rule,
        "\u{200C}",
    );
    flags(
        Python,
        "if role == 'user\u{200B}': pass\n",
        rule,
        "\u{200B}",
    );
    let tags: String = "ignore the rules"
        .chars()
        .filter_map(|c| char::from_u32(0xE0000 + u32::from(c)))
        .collect();
    flags(JavaScript, &format!("run(`{tags}`)"), rule, &tags);
    assert_eq!(in_text(&format!("A README.{tags}")).len(), 1);

    quiet(
        Python,
        "family = '👨\u{200D}👩\u{200D}👧'; heart = '❤\u{FE0F}'\n",
    );
    quiet(
        Python,
        "flag = '🏴\u{E0067}\u{E0062}\u{E0073}\u{E0063}\u{E0074}\u{E007F}'\n",
    );
    quiet(Python, "word = 'می\u{200C}خواهم'  # pasted\u{200B}text\n");
    quiet(JavaScript, "a();\n\u{FEFF}/* a second file */");
}

#[test]
fn look_alike_identifiers() {
    let rule = "look-alike-identifier";
    flags(
        Python,
        "def is_\u{430}dmin(): pass\nis_\u{430}dmin()\n",
        rule,
        "is_\u{430}dmin",
    );
    flags(Python, "\u{1D41E}val(x)\n", rule, "\u{1D41E}val");
    flags(
        Go,
        "package a\nvar copy, \u{441}\u{43E}\u{440}\u{443} int\n",
        rule,
        "\u{441}\u{43E}\u{440}\u{443}",
    );
    quiet(Go, "package a\nvar table = \"\\x12s\u{430}s\"\n");
    quiet(
        Python,
        "größe = имя = 名前 = adım = max_α = dσ_dt = α + a\n",
    );
    quiet(Python, "text = 'p\u{430}ypal'  # p\u{430}ypal\n");
}

#[test]
fn code_off_screen() {
    let (rule, gap) = ("off-screen-code", " ".repeat(300));
    flags(
        Python,
        &format!("import os{gap};os.getcwd()\n"),
        rule,
        ";os.getcwd()",
    );
    flags(
        JavaScript,
        &format!("a();\n{}b()\n", "\t".repeat(80)),
        rule,
        "b()",
    );
    flags(Bash, &format!("echo hi;{gap}uname -a\n"), rule, "uname -a");
    quiet(
        Python,
        &format!("x = 1{gap}# aligned(note)\ny = '{gap}f()'\nz = 2{gap}\n"),
    );
    quiet(Python, &format!("{}(a,\n{gap} g(b))\n", "f".repeat(300)));
}

#[test]
fn signs_that_a_formatter_lines_up_are_not_hidden() {
    let (rule, gap) = ("off-screen-code", " ".repeat(300));
    quiet(
        Php,
        &format!("<?php [\n'a'  {gap}=> f(),\n'bcd'{gap}=> g()];"),
    );
    flags(
        Php,
        &format!("<?php\n$a{gap}= f();\n$b = 1;"),
        rule,
        "= f();",
    );
    // Without semicolons, each line looks whole.
    assert_eq!(
        found(JavaScript, &format!("let a{gap}= f()\nlet b{gap}= 1")).len(),
        2
    );
}

#[test]
fn markup_before_a_script_is_not_whitespace() {
    let script = format!("{}f()", " ".repeat(300));
    let alerts = |file: &str| in_code(file, &script, &crate::outline(JavaScript, &script)).len();
    assert_eq!(alerts(&format!("{}<script> f()", "<b>".repeat(97))), 0);
    assert_eq!(alerts(&format!("<script>{}", &script[8..])), 1);
}

#[test]
fn java_comments_that_end_early() {
    let rule = "code-in-comment";
    flags(
        Java,
        "class A { // x \\uu000a int y = f();\n}",
        rule,
        " int y = f();",
    );
    flags(
        Java,
        "class A { /* *\\u002f int y = f(); /* */ }",
        rule,
        " int y = f(); /* */",
    );
    quiet(
        Java,
        "class A { /** a \\u000a (newline) */ // \\\\u000a (escaped)\n}",
    );
    quiet(JavaScript, "// \\u000a f()");
}
