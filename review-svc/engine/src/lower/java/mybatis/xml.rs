//! MyBatis's XML mappers, which are recognised by their root element.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{NodeWriter, named_flag, path, placeholders, statement_method};
use crate::ir::{
    Collects, Function, FunctionId, FunctionKind, Import, Lookup, NodeId, Op, Parameter, Slot,
    Variable,
};
use crate::lower::fixes::mapper_parameters;
use crate::{Language, LoweredFile, Span};

const STATEMENTS: [&str; 5] = ["select", "insert", "update", "delete", "sql"];
const CLASS: FunctionId = FunctionId(1);
const RECEIVER: Op = Op::Local(Slot(0));
const ARGUMENT: Op = Op::Local(Slot(1));

/// Whether the file may be a mapper. Only its content can tell.
pub fn is_mapper(path: &str) -> bool {
    path.to_ascii_lowercase().ends_with(".xml")
}

/// Lowers a mapper. Any other XML gives a file with no code.
pub fn lower_mapper(path: &str, text: &str) -> LoweredFile {
    let mut file = LoweredFile {
        path: path.to_owned(),
        ..LoweredFile::default()
    };
    let mut tokens = XmlTokens { text, at: 0 };
    let root = tokens.find(|it| !it.name.is_empty());
    if let Some(root) = root.filter(|it| it.name == "mapper" && text.contains("${")) {
        let tokens: Vec<_> = tokens.collect();
        let properties = tokens.iter().filter(|it| it.name == "property");
        let mut mapper = Mapper {
            constants: properties.filter_map(|it| it.attribute("name")).collect(),
            aliases: FxHashMap::default(),
            writer: NodeWriter {
                file: &mut file,
                span: Span::default(),
            },
        };
        mapper.class(root.attribute("namespace").unwrap_or_default());
        let statements = tokens.chunk_by(|_, next| !STATEMENTS.contains(&next.name));
        statements.for_each(|it| mapper.statement(it));
        let texts = tokens.iter().filter(|it| it.name.is_empty());
        file.fixes = texts
            .flat_map(|it| mapper_parameters(it.text, it.start))
            .collect();
    }
    file
}

/// A start tag, or text if `name` is empty.
struct XmlToken<'a> {
    name: &'a str,
    text: &'a str,
    start: usize,
}

impl<'a> XmlToken<'a> {
    fn attribute(&self, name: &str) -> Option<&'a str> {
        let mut rest = self.text;
        loop {
            let (before, after) = rest.split_once('=')?;
            let after = after.trim_start();
            let quote = after.chars().next().filter(|it| matches!(it, '"' | '\''))?;
            let value;
            (value, rest) = after[1..].split_once(quote)?;
            if before.split_whitespace().next_back() == Some(name) {
                return Some(value);
            }
        }
    }
}

/// Splits XML into tokens, skipping comments, declarations and end tags.
struct XmlTokens<'a> {
    text: &'a str,
    at: usize,
}

impl<'a> Iterator for XmlTokens<'a> {
    type Item = XmlToken<'a>;

    fn next(&mut self) -> Option<XmlToken<'a>> {
        while let (start, rest) = (self.at, &self.text[self.at..])
            && !rest.is_empty()
        {
            let through = |end: &str| rest.find(end).map_or(rest.len(), |it| it + end.len());
            let (length, name) = match rest.strip_prefix('<') {
                None => (rest.find('<').unwrap_or(rest.len()), Some("")),
                Some(inside) if inside.starts_with("![CDATA[") => (through("]]>"), Some("")),
                Some(inside) if inside.starts_with("!--") => (through("-->"), None),
                Some(inside) if inside.starts_with(['!', '?', '/']) => (through(">"), None),
                Some(inside) if inside.starts_with(ends_name) => (1, None),
                Some(inside) => (tag_length(rest), inside.split(ends_name).next()),
            };
            self.at += length;
            if let Some(name) = name {
                let text = &rest[..length];
                return Some(XmlToken { name, text, start });
            }
        }
        None
    }
}

fn ends_name(character: char) -> bool {
    !character.is_alphanumeric()
}

/// A `>` between quotes does not end a tag.
fn tag_length(tag: &str) -> usize {
    let mut quote = None;
    let end = tag.bytes().position(|byte| {
        match quote {
            Some(open) if open == byte => quote = None,
            None if matches!(byte, b'"' | b'\'') => quote = Some(byte),
            _ => {}
        }
        byte == b'>' && quote.is_none()
    });
    end.map_or(tag.len(), |it| it + 1)
}

struct Mapper<'a> {
    writer: NodeWriter<'a>,
    /// The names that a `<property>` in this file sets.
    constants: FxHashSet<&'a str>,
    /// The variables that `<foreach>` and `<bind>` have made in the current statement.
    aliases: FxHashMap<&'a str, Slot>,
}

impl<'a> Mapper<'a> {
    fn class(&mut self, namespace: &str) {
        let writer = &mut self.writer;
        let (package, interface) = namespace.rsplit_once('.').unwrap_or(("", namespace));
        let (name, key) = (writer.identifier(""), package.replace('.', "/"));
        let import = writer.identifier(&key);
        let package = writer.add(Op::Import(Import {
            name: import,
            key: import,
            lookup: Lookup::Exact,
        }));
        let base = writer.fields(package, interface.split('$').take(super::MAXIMUM_PATH));
        let class = Function {
            kind: FunctionKind::Class,
            name,
            parent: Some(FunctionId(0)),
            decorators: vec![base],
            body: Some(writer.add(Op::Nothing)),
            ..Function::default()
        };
        let top_level = Function {
            body: Some(writer.add(Op::Define(CLASS))),
            ..Function::default()
        };
        let file = &mut *writer.file;
        (file.language, file.module) = (Some(Language::Java), key);
        file.functions = vec![top_level, class];
        file.implicit_receiver = true;
        self.resize();
    }

    fn statement(&mut self, tokens: &[XmlToken<'a>]) {
        let (Some(first), Some(last)) = (tokens.first(), tokens.last()) else {
            return;
        };
        let id = first.attribute("id").unwrap_or_default();
        let span = Span::new(first.start..last.start + last.text.len());
        let (start, mut steps) = (self.writer.file.nodes.len(), Vec::new());
        self.aliases.clear();
        for token in tokens {
            self.writer.span = Span::new(token.start..token.start + token.text.len());
            self.token(token, &mut steps);
        }
        self.writer.span = Span::new(first.start..first.start + first.text.len());
        let body = self.writer.add(Op::Block(steps.into()));
        self.method(&statement_method(id), span, body, start);
        if first.name != "sql" {
            self.aliases.clear();
            let start = self.writer.file.nodes.len();
            let body = self.entry(id);
            self.method(id, span, body, start);
        }
    }

    fn token(&mut self, token: &XmlToken<'a>, steps: &mut Vec<NodeId>) {
        let attributes = |first, second| token.attribute(first).zip(token.attribute(second));
        match token.name {
            "" => {
                for (at, expression) in placeholders(token.text) {
                    if !self.constants.contains(expression) {
                        self.writer.span = Span::new(token.start + at.start..token.start + at.end);
                        let value = self.read(expression);
                        steps.push(self.writer.paste(value));
                    }
                }
            }
            "include" if let Some(fragment) = token.attribute("refid") => {
                steps.push(self.run(fragment.rsplit('.').next().unwrap_or(fragment)));
            }
            "foreach" if let Some((name, collection)) = attributes("item", "collection") => {
                let collection = self.read(collection);
                let element = self.writer.add(Op::Element(collection));
                steps.push(self.alias(name, element));
            }
            "bind" if let Some((name, sum)) = attributes("name", "value") => {
                let terms = sum.split('+').filter(|it| !it.contains(['\'', '"']));
                let terms = terms.map(|it| self.read(it)).collect();
                let value = self.writer.add(Op::Template(terms));
                steps.push(self.alias(name, value));
            }
            _ => {}
        }
    }

    fn alias(&mut self, name: &'a str, value: NodeId) -> NodeId {
        let next = Slot::new(2 + self.aliases.len());
        let slot = *self.aliases.entry(name).or_insert(next);
        let target = self.writer.add(Op::Local(slot));
        self.writer.add(Op::Assign(target, value))
    }

    fn read(&mut self, expression: &str) -> NodeId {
        let mut fields = path(expression);
        if let Some(slot) = fields.next().and_then(|it| self.aliases.get(it)) {
            let variable = self.writer.add(Op::Local(*slot));
            return self.writer.fields(variable, fields);
        }
        let argument = self.writer.add(ARGUMENT);
        self.writer.read(argument, expression)
    }

    /// Runs a statement or a fragment with the current argument.
    fn run(&mut self, id: &str) -> NodeId {
        let [receiver, argument] = [RECEIVER, ARGUMENT].map(|it| self.writer.add(it));
        let method = self.writer.fields(receiver, [&*statement_method(id)]);
        self.writer.call(method, argument)
    }

    /// The body of the method that implements the interface's method `id`.
    fn entry(&mut self, id: &str) -> NodeId {
        let run = self.run(id);
        let writer = &mut self.writer;
        let [receiver, nothing, rows] =
            [RECEIVER, Op::Nothing, Op::Other(Box::default())].map(|it| writer.add(it));
        let is_named = writer.fields(receiver, [&*named_flag(id)]);
        let steps = [Op::If(is_named, nothing, run), Op::Return(rows)].map(|it| writer.add(it));
        writer.add(Op::Block(steps.into()))
    }

    /// Adds a method to the class. Its nodes are those from `start` on.
    fn method(&mut self, name: &str, span: Span, body: NodeId, start: usize) {
        let writer = &mut self.writer;
        let mut names = vec!["this"; 2 + self.aliases.len()];
        names[1] = "parameter";
        for (name, slot) in &self.aliases {
            names[slot.index()] = name;
        }
        let variables = names.into_iter().map(|name| Variable {
            name: writer.identifier(name),
            assignments: 1,
            ..Variable::default()
        });
        let variables = variables.collect();
        let parameters = [0, 1].map(|slot| Parameter {
            slot: Slot(slot),
            span: writer.span,
            collects: Collects::One,
            default: None,
            annotations: Vec::new(),
        });
        let method = Function {
            kind: FunctionKind::Function,
            name: writer.identifier(name),
            span,
            parent: Some(CLASS),
            has_receiver: true,
            parameters: parameters.into(),
            variables,
            body: Some(body),
            size: NodeId::new(writer.file.nodes.len() - start).0,
            ..Function::default()
        };
        writer.file.functions.push(method);
        self.resize();
    }

    /// Updates the sizes of the top level and the class, which contain every node.
    fn resize(&mut self) {
        let file = &mut *self.writer.file;
        for function in &mut file.functions[..=CLASS.index()] {
            function.size = NodeId::new(file.nodes.len()).0;
        }
    }
}
