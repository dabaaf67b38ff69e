//! Repairs that lowering prepares, and that the report offers where a finding fits.

use serde::{Deserialize, Serialize};

use crate::Span;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Candidate {
    pub flaw: Flaw,
    /// Where the finding lies. One about a template's output may lie anywhere within it.
    pub place: Span,
    pub evidence: Evidence,
    /// The entry of `libraries.toml` that the call must turn out to be.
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

/// What the analysis must have found for the repair to be right.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Evidence {
    Any,
    /// The data was followed from a source, and so is a user's value and not a piece of syntax.
    Followed,
    /// The same, and within one function, so that nothing else can have joined words to it.
    Direct,
    /// It was followed, and nothing on its way suggests that it is markup on purpose.
    Shown(Shown),
}

/// A value that is written into a page.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Shown {
    /// The variable, field or key that is read last.
    pub name: Box<str>,
    /// Whether that is a name such as `email`, which is not given to rich text.
    pub has_plain_name: bool,
    /// Whether it is joined to constant text where it is written.
    pub is_in_text: bool,
}
