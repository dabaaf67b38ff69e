//! Patterns for resolved names, such as `os.{system,popen}` and `*.cursor().execute`.

/// The most names that the braces of one pattern may stand for.
const MAXIMUM_EXPANSIONS: usize = 4096;

#[derive(Clone, Debug)]
pub struct NamePattern {
    /// Whether the pattern must match from the start of the name. A leading `*.` turns that off.
    pub anchored: bool,
    /// Never empty.
    pub segments: Vec<Segment>,
}

#[derive(Clone, Debug)]
pub struct Segment {
    pub text: Box<str>,
    /// For a glob, the text between its stars. Empty otherwise.
    pieces: Box<[Box<[u8]>]>,
    /// Whether it was written with `()`.
    pub called: bool,
}

impl NamePattern {
    /// One pattern for each combination of the braces' alternatives.
    pub fn parse(spelling: &str) -> Result<Vec<Self>, String> {
        let expanded = expand(spelling).map_err(|why| format!("the name `{spelling}` {why}"))?;
        let patterns = expanded.iter().map(|name| {
            let rest = name.strip_prefix("*.");
            let segments = rest.unwrap_or(name).split(['.', '/']).map(Segment::parse);
            Some(Self {
                anchored: rest.is_none(),
                segments: segments.collect::<Option<_>>()?,
            })
        });
        patterns.collect::<Option<_>>().ok_or_else(|| {
            format!("`{spelling}` is not a dotted name; write code under `patterns` instead")
        })
    }

    pub fn last(&self) -> &Segment {
        &self.segments[self.segments.len() - 1]
    }
}

impl Segment {
    fn parse(spelling: &str) -> Option<Self> {
        let bare = spelling.strip_suffix("()").filter(|bare| !bare.is_empty());
        let text = bare.unwrap_or(spelling);
        let is_name = !text.is_empty() && !text.contains(['(', ')', ' ', '}']);
        (is_name || text == "()").then(|| Self {
            text: text.into(),
            pieces: match text.contains('*') {
                true => text.split('*').map(|it| it.as_bytes().into()).collect(),
                false => Box::default(),
            },
            called: bare.is_some(),
        })
    }

    pub fn is_glob(&self) -> bool {
        !self.pieces.is_empty()
    }

    pub fn is_among(&self, words: &rustc_hash::FxHashSet<&str>) -> bool {
        words.contains(&*self.text) || self.is_glob() && words.iter().any(|it| self.matches(it))
    }

    /// A segment with `*` in it ignores case, since it describes a naming convention.
    pub fn matches(&self, name: &str) -> bool {
        let [first, pieces @ .., last] = &*self.pieces else {
            return *self.text == *name;
        };
        let mut rest = name.as_bytes();
        if rest.len() < first.len() + last.len()
            || !rest[..first.len()].eq_ignore_ascii_case(first)
            || !rest[rest.len() - last.len()..].eq_ignore_ascii_case(last)
        {
            return false;
        }
        rest = &rest[first.len()..rest.len() - last.len()];
        pieces
            .iter()
            .filter(|piece| !piece.is_empty())
            .all(|piece| {
                let mut windows = rest.windows(piece.len());
                let found = windows.position(|window| window.eq_ignore_ascii_case(piece));
                found.map(|at| rest = &rest[at + piece.len()..]).is_some()
            })
    }
}

fn expand(spelling: &str) -> Result<Vec<String>, &'static str> {
    let mut names = vec![String::new()];
    let mut rest = spelling;
    while let Some((before, after)) = rest.split_once('{') {
        let (inside, after) = after.split_once('}').ok_or("has an unclosed brace")?;
        if inside.contains('{') {
            return Err("has braces inside braces");
        }
        if names.len() * inside.split(',').count() > MAXIMUM_EXPANSIONS {
            return Err("stands for more than 4096 names");
        }
        let alternatives = || inside.split(',').map(str::trim);
        names = (names.iter())
            .flat_map(|name| alternatives().map(move |choice| [name, before, choice].concat()))
            .collect();
        rest = after;
    }
    names.iter_mut().for_each(|name| name.push_str(rest));
    Ok(names)
}
