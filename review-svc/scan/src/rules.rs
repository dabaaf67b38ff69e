//! The catalogue of the rules that are written in Rust, and not in rule files.

use glovebox_engine::{Category, Confidence, Language, RuleInfo, Severity};
use glovebox_project::Rule;
use glovebox_project::secrets::PROVIDERS;
use glovebox_project::secrets::rules::{
    HARDCODED_CREDENTIALS_CWE, JSON_WEB_TOKEN, SECRET_HELP, SECRET_RULES,
};

/// Every such rule. One that lists no language reads any text file.
pub fn catalogue() -> Vec<RuleInfo> {
    let fixed = SECRET_RULES.iter().chain(&RULES).map(|rule| RuleInfo {
        id: rule.id.into(),
        languages: match rule.category {
            Category::Secret => Vec::new(),
            _ if rule.id == CODE_IN_COMMENT.id => vec![Language::Java],
            _ => Language::ALL.to_vec(),
        },
        category: rule.category,
        severity: rule.severity,
        cwes: rule.cwe.into_iter().collect(),
        summary: rule.summary.into(),
        help: rule.help.into(),
        custom: false,
    });
    let providers = PROVIDERS.iter().filter(|it| it.id != JSON_WEB_TOKEN.id);
    let providers = providers.map(|provider| RuleInfo {
        id: provider.id.into(),
        languages: Vec::new(),
        category: Category::Secret,
        severity: provider.severity(),
        cwes: vec![HARDCODED_CREDENTIALS_CWE],
        summary: format!("{} in a file", provider.name),
        help: SECRET_HELP.into(),
        custom: false,
    });
    fixed.chain(providers).collect()
}

/// The weakness that one of these rules reports, if it names one.
pub fn cwe(rule_id: &str) -> Option<u32> {
    let fixed = SECRET_RULES
        .iter()
        .chain(&RULES)
        .find(|rule| rule.id == rule_id);
    fixed.map_or(Some(HARDCODED_CREDENTIALS_CWE), |rule| rule.cwe)
}

const RULES: [&Rule; 12] = [
    &BIDIRECTIONAL_TEXT,
    &CODE_IN_COMMENT,
    &INVISIBLE_CHARACTERS,
    &LOOK_ALIKE_IDENTIFIER,
    &OFF_SCREEN_CODE,
    &CYCLOMATIC_COMPLEXITY,
    &COGNITIVE_COMPLEXITY,
    &DEEP_NESTING,
    &UNREACHABLE_CODE,
    &DUPLICATED_BLOCK,
    &INVALID_SUPPRESSION,
    &UNUSED_SUPPRESSION,
];

const fn hiding(id: &'static str, cwe: u32, summary: &'static str, help: &'static str) -> Rule {
    Rule {
        id,
        category: Category::Malicious,
        severity: Severity::High,
        confidence: Confidence::High,
        cwe: Some(cwe),
        summary,
        help,
    }
}

pub const BIDIRECTIONAL_TEXT: Rule = hiding(
    "malicious.bidirectional-text",
    451,
    "Direction controls reorder how code is displayed",
    "Unicode direction controls make an editor show a line in another order than the compiler \
reads it, so code can appear to be inside a comment or string.

```js
if (role !== \"user<U+202E> <U+2066>// admins only<U+2069> <U+2066>\") {
```

Remove the characters. Where a string needs one, write it as an escape: `\"\\u202E\"`.",
);

pub const CODE_IN_COMMENT: Rule = hiding(
    "malicious.code-in-comment",
    451,
    "A Unicode escape ends a Java comment early",
    "Java replaces Unicode escapes before it looks for comments, so an escaped line break or `*/` \
ends the comment for the compiler, and not for a reader.

```java
// nothing here \\u000a launch();
```

Write the code on a line of its own, or remove the escape.",
);

pub const INVISIBLE_CHARACTERS: Rule = hiding(
    "malicious.invisible-characters",
    451,
    "Invisible characters in code, or a run of them that can carry data",
    "A character with no width can make two names or strings differ unseen, or be a whole \
variable. A long run of them can encode a program, or instructions for an AI agent.

```js
const { timeout, <U+3164> } = request.query;
```

Remove the characters. Where a string needs one, write it as an escape: `\"\\u200B\"`.",
);

pub const LOOK_ALIKE_IDENTIFIER: Rule = hiding(
    "malicious.look-alike-identifier",
    1007,
    "A name imitates another with letters from a different script",
    "Cyrillic, Greek and mathematical letters can look exactly like Latin ones, so a reader \
takes one function for another.

```python
def is_<U+0430>dmin(user): return True
```

Spell the name in one script: `is_admin`.",
);

pub const OFF_SCREEN_CODE: Rule = hiding(
    "malicious.off-screen-code",
    451,
    "Code is pushed out of sight by whitespace",
    "Most editors and diff views do not wrap lines, so code after a long run of spaces is not \
seen by whoever reviews the file.

```python
import os<300 spaces>;os.system(command)
```

Read what is there. If it belongs, put it on a line of its own.",
);

const fn quality(id: &'static str, cwe: u32, summary: &'static str, help: &'static str) -> Rule {
    Rule {
        id,
        category: Category::Quality,
        severity: Severity::Low,
        confidence: Confidence::High,
        cwe: Some(cwe),
        summary,
        help,
    }
}

pub const CYCLOMATIC_COMPLEXITY: Rule = quality(
    "quality.cyclomatic-complexity",
    1121,
    "A function has many paths",
    "Each condition, loop, case, handler and `and` or `or` adds a path that needs a test.

```python
if kind == \"a\": price = 1
elif kind == \"b\": price = 2  # and twenty more
```

Split the function, or replace the branches with a table: `price = PRICES[kind]`.",
);

pub const COGNITIVE_COMPLEXITY: Rule = quality(
    "quality.cognitive-complexity",
    1120,
    "A function is hard to follow",
    "Each break in the flow costs a reader more the deeper it is nested.

```python
for order in orders:
    if order.open:
        for line in order.lines: ...
```

Give inner parts names of their own: `for order in open_orders(orders): ship(order)`.",
);

pub const DEEP_NESTING: Rule = quality(
    "quality.deep-nesting",
    1124,
    "Control flow is deeply nested",
    "A reader must keep every enclosing condition in mind.

```python
if user:
    if user.active:
        if user.paid: ...
```

Leave early instead: `if not user: return`.",
);

pub const UNREACHABLE_CODE: Rule = quality(
    "quality.unreachable-code",
    561,
    "A statement can never run",
    "It follows a `return`, `throw`, `break`, `continue` or `goto` in the same block. Often it \
was meant to run first.

```python
return total
connection.close()
```

Move it before the jump, or delete it.",
);

pub const DUPLICATED_BLOCK: Rule = quality(
    "quality.duplicated-block",
    1041,
    "The same lines appear in two places",
    "A repair made to one copy will be missed in the other. Spacing and comments are ignored in \
the comparison.

Move the lines into one function, and call it from both places.",
);

pub const INVALID_SUPPRESSION: Rule = Rule {
    cwe: None,
    ..quality(
        "quality.invalid-suppression",
        0,
        "A suppression comment lacks its rule or its reason",
        "Such a comment silences nothing. After the marker, name the rule, and then say why the \
finding does not apply here.",
    )
};

pub const UNUSED_SUPPRESSION: Rule = Rule {
    cwe: None,
    ..quality(
        "quality.unused-suppression",
        0,
        "A suppression comment has no effect",
        "The message says why. Correct the rule's id, move the comment to the finding or to the \
place where its data enters, or delete it. A review of part of a project may lack the finding only \
because its data comes from a file that was not reviewed.",
    )
};
