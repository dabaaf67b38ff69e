//! The fixes that lowering prepares. The report offers one where it matches a finding.

use serde::{Deserialize, Serialize};

use crate::Span;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Candidate {
    pub flaw: Flaw,
    /// Where the finding lies. One about a template's output may lie anywhere within it.
    pub place: Span,
    pub evidence: Evidence,
    /// The index of the entry in `libraries.toml` that the resolved callee must match.
    pub library: Option<usize>,
    /// The callee as `Type.method`, if the file declares the receiver's type.
    pub declared: Option<Box<str>>,
    pub edits: Vec<(Span, String)>,
}

impl Candidate {
    pub fn new(
        flaw: Flaw,
        place: Span,
        evidence: Evidence,
        mut edits: Vec<(Span, String)>,
    ) -> Self {
        edits.sort();
        Self {
            flaw,
            place,
            evidence,
            library: None,
            declared: None,
            edits,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Flaw {
    SqlInjection,
    CommandInjection,
    Xss,
    InsecureCookie,
    ScriptReadableCookie,
}

impl Flaw {
    /// The flaw that a built-in rule, such as `python.xss`, reports.
    pub fn of_rule(id: &str) -> Option<Self> {
        let (language, name) = id.split_once('.')?;
        let name = serde::de::value::StrDeserializer::<serde::de::value::Error>::new(name);
        crate::Language::from_name(language).and(Self::deserialize(name).ok())
    }
}

/// What the solver must have found for a fix to be correct.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Evidence {
    Any,
    /// The data comes from a taint source, so it is a user's value and not intended as syntax.
    Followed,
    /// Like `Followed`, and the flow stays in one function, so nothing else can have added words to
    /// it.
    Direct,
    /// Like `Followed`, and nothing on the flow suggests that the data is intended as markup.
    Shown(PageOutput),
}

/// A value that is written into a page.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct PageOutput {
    /// The variable, field or key that is read last.
    pub name: Box<str>,
    /// Whether `name` is one such as `email`, which is unlikely to hold rich text.
    pub has_plain_name: bool,
    /// Whether it is joined to constant text where it is written.
    pub is_in_text: bool,
}
