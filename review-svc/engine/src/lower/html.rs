//! Tracks the state of an HTML parser through a page, to tell which context the next output is in.

/// No name that matters is longer, so only this much of a name or a value is kept.
const LONGEST_NAME: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HtmlContext {
    /// Text, a comment or a quoted attribute, where escaping for HTML is enough.
    Text,
    /// Inside a tag and outside quotes, where a space begins another attribute.
    Unquoted,
    /// The start of a URL that is followed or loaded, where the output chooses the scheme.
    Link,
    /// Code, or an event handler, whose entities are decoded before it runs.
    Script,
    /// A string in an event handler. An HTML-escaped quote still ends it.
    HandlerString,
    /// A string or a comment in a script.
    ScriptString,
    /// `srcdoc`, whose entities are decoded before it is read as a page.
    Srcdoc,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum State {
    #[default]
    Text,
    Opened,
    Element,
    Tag,
    Name,
    BeforeValue,
    /// An attribute's value. The byte is its quote, or a space if it is unquoted.
    Value(u8),
    Comment,
    /// The content of an element that holds no tags.
    Content,
    Script(ScriptState),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum ScriptState {
    Plain,
    String(u8),
    Escape(u8),
    LineComment,
    BlockComment,
}

#[derive(Clone, Debug, Default)]
pub struct HtmlTracker {
    state: State,
    element: Vec<u8>,
    attribute: Vec<u8>,
    value: Vec<u8>,
    /// Whether the open `<script>` has a type that is not run.
    is_data: bool,
    /// Whether the value has an odd number of quotes so far.
    is_in_quotes: bool,
}

impl HtmlTracker {
    pub fn context(&self) -> HtmlContext {
        match self.state {
            State::Text | State::Comment | State::Content => HtmlContext::Text,
            State::Script(ScriptState::Plain | ScriptState::String(b'`')) => HtmlContext::Script,
            State::Script(_) => HtmlContext::ScriptString,
            State::Value(b'"' | b'\'') => self.context_in_value(),
            _ => HtmlContext::Unquoted,
        }
    }

    /// Whether a browser shows an escaped value here as the value itself.
    pub fn decodes_entities(&self) -> bool {
        let is_raw =
            self.state == State::Content && matches!(&self.element[..], b"script" | b"style");
        self.context() == HtmlContext::Text && !is_raw
    }

    pub fn is_in_script(&self) -> bool {
        matches!(self.state, State::Script(_))
    }

    fn context_in_handler(&self) -> HtmlContext {
        match self.is_in_quotes {
            true => HtmlContext::HandlerString,
            false => HtmlContext::Script,
        }
    }

    fn context_in_value(&self) -> HtmlContext {
        let is_link = match &self.attribute[..] {
            b"srcdoc" => return HtmlContext::Srcdoc,
            [b'o', b'n', event @ ..] if event.len() > 2 => return self.context_in_handler(),
            b"href" | b"xlink:href" => matches!(&self.element[..], b"a" | b"area" | b"base"),
            b"src" => matches!(
                &self.element[..],
                b"script" | b"iframe" | b"frame" | b"embed"
            ),
            b"action" => self.element == b"form",
            b"data" => self.element == b"object",
            name => name == b"formaction",
        };
        match is_link {
            true if self.value.is_empty() => HtmlContext::Link,
            true if self.value.starts_with(b"javascript:") => self.context_in_handler(),
            _ => HtmlContext::Text,
        }
    }

    pub fn advance(&mut self, text: &str) {
        self.advance_by(text.len(), text);
    }

    /// Reads the first `length` bytes of `text`. The rest is only used as lookahead.
    pub fn advance_by(&mut self, length: usize, text: &str) {
        let bytes = text.as_bytes();
        for at in 0..length {
            self.state = self.after(bytes[at].to_ascii_lowercase(), &bytes[at + 1..]);
        }
    }

    fn after(&mut self, byte: u8, rest: &[u8]) -> State {
        let is_space = byte.is_ascii_whitespace();
        match (self.state, byte) {
            (State::Text, b'<') if rest.starts_with(b"!--") => State::Comment,
            (State::Text, b'<') if rest.first().is_none_or(may_start_name) => {
                self.element.clear();
                self.is_data = false;
                State::Opened
            }
            (State::Comment, b'-') if rest.starts_with(b"->") => State::Text,
            (State::Content | State::Script(_), b'<') if self.is_closed_by(rest) => State::Text,
            (State::Script(code), _) => State::Script(code.after(byte, rest)),
            (State::Text | State::Comment | State::Content, _) => self.state,
            (State::Value(quote), _) if byte == quote || (quote == b' ' && is_space) => {
                self.end_value();
                State::Tag
            }
            (State::Value(quote), _) if quote != b' ' || byte != b'>' => {
                self.is_in_quotes ^= matches!(byte, b'"' | b'\'');
                if !is_space {
                    keep(&mut self.value, byte);
                }
                self.state
            }
            (_, b'>') => self.content(),
            (State::Opened, _) if is_space => State::Text,
            (State::BeforeValue, _) if is_space => self.state,
            (State::BeforeValue, b'"' | b'\'') => State::Value(byte),
            (State::BeforeValue, _) => State::Value(b' '),
            (_, _) if is_space || byte == b'/' => State::Tag,
            (State::Opened | State::Element, _) => {
                keep(&mut self.element, byte);
                State::Element
            }
            (_, b'=') => {
                self.value.clear();
                self.is_in_quotes = false;
                State::BeforeValue
            }
            (state, _) => {
                if state == State::Tag {
                    self.attribute.clear();
                }
                keep(&mut self.attribute, byte);
                State::Name
            }
        }
    }

    fn end_value(&mut self) {
        if self.attribute == b"type" {
            self.is_data = !is_executable_type(&String::from_utf8_lossy(&self.value));
        }
    }

    fn content(&self) -> State {
        match &self.element[..] {
            b"script" if !self.is_data => State::Script(ScriptState::Plain),
            b"script" | b"style" | b"textarea" | b"title" => State::Content,
            _ => State::Text,
        }
    }

    fn is_closed_by(&self, rest: &[u8]) -> bool {
        let name = rest.strip_prefix(b"/");
        let name = name.and_then(|it| it.get(..self.element.len()));
        name.is_some_and(|it| it.eq_ignore_ascii_case(&self.element))
    }
}

impl ScriptState {
    /// The state after `byte`. A quote in a regular expression is mistaken for a string, but only
    /// to the end of the line.
    fn after(self, byte: u8, rest: &[u8]) -> Self {
        match (self, byte) {
            (Self::Plain, b'"' | b'\'' | b'`') => Self::String(byte),
            (Self::Plain, b'/') if rest.starts_with(b"/") => Self::LineComment,
            (Self::Plain, b'/') if rest.starts_with(b"*") => Self::BlockComment,
            (Self::String(quote), b'\\') => Self::Escape(quote),
            (Self::Escape(quote), _) => Self::String(quote),
            (Self::String(quote), _) if byte == quote => Self::Plain,
            (Self::String(b'"' | b'\'') | Self::LineComment, b'\n') => Self::Plain,
            (Self::BlockComment, b'*') if rest.starts_with(b"/") => Self::Plain,
            _ => self,
        }
    }
}

/// Whether a tag's name can start with this byte. The name may be a template's output, as in
/// `<{{ tag }}>`.
fn may_start_name(byte: &u8) -> bool {
    byte.is_ascii_alphabetic() || b"{$<".contains(byte)
}

fn keep(name: &mut Vec<u8>, byte: u8) {
    if name.len() < LONGEST_NAME {
        name.push(byte);
    }
}

/// Whether a browser may run a `<script>` with this lower-case `type`.
pub fn is_executable_type(kind: &str) -> bool {
    // An entity such as `&#115;` could spell any of the others.
    let signs = ["script", "module", "babel", "jsx", "&"];
    kind.trim().is_empty() || signs.iter().any(|sign| kind.contains(sign))
}
