//! Selectors, by which a rule picks inputs of a call: `0|command`, `receiver`, `1..`, `*.shell`.

/// The keyword that selects the call's result, as later statements have changed it.
pub const RESULT: &str = "<result>";
/// The keyword that selects the outer key of a nested assignment: `a` in `table[a][b] = value`.
pub const OUTER: &str = "<outer>";

#[derive(Debug)]
pub struct Selector(pub Vec<Selection>);

#[derive(Debug)]
pub struct Selection {
    pub input: Input,
    /// Fields or elements to read from the input, outermost first.
    pub fields: Vec<String>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Input {
    Receiver,
    Position(usize),
    /// This position and every later one.
    From(usize),
    Keyword(String),
    Every,
    /// The maps that are spread as keywords.
    SpreadKeywords,
}

impl Selector {
    pub fn parse(spelling: &str) -> Result<Self, String> {
        let selections = spelling.split('|').map(|it| Selection::parse(it.trim()));
        selections.collect::<Option<_>>().map(Self).ok_or_else(|| {
            format!("`{spelling}` selects no argument; write a position, a keyword or `receiver`")
        })
    }
}

impl Selection {
    pub fn is_keyword(&self, word: &str) -> bool {
        matches!(&self.input, Input::Keyword(keyword) if keyword == word)
    }

    fn parse(spelling: &str) -> Option<Self> {
        if let Some(start) = spelling.strip_suffix("..") {
            return Some(Self {
                input: Input::From(start.parse().ok()?),
                fields: Vec::new(),
            });
        }
        let is_word = |it: &str| {
            !it.is_empty()
                && it
                    .chars()
                    .all(|it| it.is_alphanumeric() || "_$-".contains(it))
        };
        let mut parts = spelling.split('.');
        let input = match parts.next()? {
            "receiver" => Input::Receiver,
            "*" => Input::Every,
            "**" => Input::SpreadKeywords,
            word @ (RESULT | OUTER) => Input::Keyword(word.into()),
            word if !is_word(word) || word.starts_with('-') => return None,
            word => (word.parse()).map_or_else(|_| Input::Keyword(word.into()), Input::Position),
        };
        let fields = parts.map(|field| is_word(field).then(|| field.to_owned()));
        Some(Self {
            input,
            fields: fields.collect::<Option<_>>()?,
        })
    }
}
