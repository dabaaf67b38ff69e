//! Bash: commands, pipelines and redirections.
//!
//! A command becomes a call whose arguments are its words. It may also get keyword arguments:
//! `stdin` for its input, `code` for the text that an interpreter will run, and `file` for the
//! content of a file that the script wrote earlier.

use tree_sitter::Node as Syntax;

use super::state::{ARGUMENTS, Bash, OUTPUT};
use crate::ir::{Argument, NodeId, Op, Operator, Passing};
use crate::lower::literal;
use crate::lower::walk::{Lowering, child_of_kind, children, field_children};

/// Programs that run the command which follows their options.
const WRAPPERS: [&str; 12] = [
    "sudo", "doas", "env", "exec", "nohup", "command", "builtin", "time", "timeout", "nice",
    "setsid", "busybox",
];

impl<'a> Bash<'a> {
    pub(super) fn pipeline(&mut self, syntax: Syntax) -> NodeId {
        let (input, is_captured) = (self.input.clone(), self.is_captured);
        let (stages, mut nodes) = (children(syntax), Vec::new());
        for (index, stage) in stages.iter().enumerate() {
            let is_last = index + 1 == stages.len();
            self.is_captured = is_captured || !is_last;
            let output = self.lower(*stage);
            nodes.push(if is_last {
                output
            } else {
                self.set_input(*stage, output)
            });
        }
        (self.input, self.is_captured) = (input, is_captured);
        self.builder.block(syntax, nodes)
    }

    /// Makes a value the input of the commands that are lowered next.
    fn set_input(&mut self, at: Syntax, value: NodeId) -> NodeId {
        let (hold, held) = self.builder.temporary(at, value);
        self.input = Some(held);
        hold
    }

    pub(super) fn redirected(&mut self, syntax: Syntax) -> NodeId {
        let body = syntax.child_by_field_name("body");
        let mut redirections = children(syntax);
        redirections.retain(|it| Some(*it) != body);
        // The parser puts whatever follows `<<EOF` on its line inside the here-document's node.
        let documents = redirections
            .iter()
            .filter(|it| it.kind() == "heredoc_redirect");
        let inside: Vec<_> = documents.flat_map(|it| children(*it)).collect();
        redirections.extend(inside.iter().filter(|it| it.kind() == "file_redirect"));
        let piped = inside.iter().find(|it| it.kind() == "pipeline");
        let (input, is_captured) = (self.input.clone(), self.is_captured);
        self.is_captured |= piped.is_some();
        let mut nodes =
            vec![
                self.with_redirections(syntax, &redirections, |this, words| match body {
                    Some(body) if body.kind() == "command" => this.command(body, words),
                    body => this.lower_optional(syntax, body),
                }),
            ];
        self.is_captured = is_captured;
        if let Some(pipeline) = piped {
            nodes = vec![self.set_input(syntax, nodes[0]), self.lower(*pipeline)];
        }
        self.input = input;
        for next in redirections
            .iter()
            .filter_map(|it| it.child_by_field_name("right"))
        {
            let next = self.lower(next);
            nodes.push(self.builder.maybe_run(syntax, next));
        }
        self.builder.block(syntax, nodes)
    }

    /// Lowers `body` with these redirections. `body` gets the arguments that are written after a
    /// redirection, such as `b` in `echo a > out b`.
    fn with_redirections<'tree>(
        &mut self,
        at: Syntax,
        redirections: &[Syntax<'tree>],
        body: impl FnOnce(&mut Self, &[Syntax<'tree>]) -> NodeId,
    ) -> NodeId {
        let (input, is_captured) = (self.input.clone(), self.is_captured);
        let (mut nodes, mut outputs, mut words) = (Vec::new(), Vec::new(), Vec::new());
        for &redirection in redirections {
            let targets = field_children(redirection, "destination");
            words.extend(targets.iter().skip(1));
            words.extend(field_children(redirection, "argument"));
            let data = match (redirection.kind(), targets.first()) {
                ("file_redirect", Some(&target))
                    if ["<", "<&"]
                        .iter()
                        .any(|it| child_of_kind(redirection, it).is_some()) =>
                {
                    self.read_file(target)
                }
                ("file_redirect", target) => {
                    outputs.extend(target.map(|it| (redirection, *it)));
                    continue;
                }
                ("heredoc_redirect", _) => self.here_document(redirection),
                _ => self.lower_optional(redirection, children(redirection).pop()),
            };
            nodes.push(self.set_input(redirection, data));
        }
        self.is_captured |= !outputs.is_empty();
        let mut value = body(self, &words);
        (self.input, self.is_captured) = (input, is_captured);
        if !outputs.is_empty() {
            let (hold, held) = self.builder.temporary(at, value);
            nodes.push(hold);
            for (redirection, target) in outputs {
                let data = self.builder.name(at, &held);
                let path = self.lower(target);
                nodes.push(
                    self.builder
                        .call_global(redirection, "<write>", &[path, data]),
                );
                nodes.extend(self.note_written(target, data));
            }
            value = self.builder.name(at, &held);
        }
        nodes.push(value);
        self.builder.block(at, nodes)
    }

    fn read_file(&mut self, path: Syntax) -> NodeId {
        let value = self.lower(path);
        if path.kind() == "process_substitution" {
            return value;
        }
        let read = self.builder.call_global(path, "<read>", &[value]);
        match self.content(path) {
            Some(content) => self.builder.block(path, vec![read, content]),
            None => read,
        }
    }

    /// The name of the variable that holds a file's content. Two paths are the same file only if
    /// they are spelled alike.
    fn file_variable(&self, path: Syntax) -> String {
        let spelling = self.builder.text(path).replace(['"', '\'', '{', '}'], "");
        format!("<file {}>", spelling.trim_start_matches("./"))
    }

    fn note_written(&mut self, path: Syntax, data: NodeId) -> Option<NodeId> {
        let name = self.file_variable(path);
        if name.starts_with("<file /dev/") || name == "<file ->" || path.kind() == "number" {
            return None;
        }
        self.written.insert(name.clone());
        Some(self.set_variable(path, name, data))
    }

    fn content(&mut self, path: Syntax) -> Option<NodeId> {
        let name = self.file_variable(path);
        self.written
            .contains(&name)
            .then(|| self.builder.name(path, &name))
    }

    pub(super) fn command(&mut self, syntax: Syntax, more_words: &[Syntax]) -> NodeId {
        let redirections = field_children(syntax, "redirect");
        self.with_redirections(syntax, &redirections, |this, trailing| {
            let is_setup = |it: &Syntax| matches!(it.kind(), "variable_assignment" | "subshell");
            let setup = children(syntax).into_iter().filter(is_setup);
            let mut nodes: Vec<_> = setup.map(|it| this.lower(it)).collect();
            let mut words = field_children(syntax, "name");
            words.extend(field_children(syntax, "argument"));
            words.extend(trailing.iter().chain(more_words));
            if let Some((program, words)) = this.unwrapped(&words).split_first() {
                nodes.push(this.invocation(syntax, *program, words));
            }
            this.builder.block(syntax, nodes)
        })
    }

    fn unwrapped<'w, 'tree>(&self, mut words: &'w [Syntax<'tree>]) -> &'w [Syntax<'tree>] {
        while let [first, rest @ ..] = words
            && let Some(wrapper) = self.program(*first)
            && WRAPPERS.contains(&wrapper.as_str())
        {
            let mut rest = rest.iter().map(|it| self.builder.text(*it)).enumerate();
            words = loop {
                match rest.next() {
                    None | Some((_, "-v" | "-V")) => return words,
                    Some((_, "-u" | "-g" | "-n")) if wrapper != "sudo" => drop(rest.next()),
                    Some((_, "-u" | "-g")) => drop(rest.next()),
                    Some((_, word))
                        if word.starts_with(|it: char| it == '-' || it.is_ascii_digit()) => {}
                    Some((_, word)) if word.contains('=') => {}
                    Some((index, _)) => break &words[index + 1..],
                }
            };
        }
        words
    }

    /// The program that a command's first word names. `None` if the name is computed.
    fn program(&self, word: Syntax) -> Option<String> {
        let spelling = self.builder.text(word).replace(['"', '\'', '\\'], "");
        let variable = spelling
            .strip_prefix('$')
            .map(|it| it.trim_matches(['{', '}']));
        let known = variable.and_then(|it| self.programs.get(it)?.split(' ').next());
        let spelling = known.unwrap_or(&spelling);
        let is_plain = !spelling.contains('`')
            && !spelling.contains("$(")
            && !spelling.rsplit('/').next()?.contains('$');
        is_plain.then(|| program_name(spelling))
    }

    fn invocation(&mut self, at: Syntax, first: Syntax, words: &[Syntax]) -> NodeId {
        let (program, content) = (self.program(first), self.content(first));
        let (Some(program), None) = (program, content) else {
            let all: Vec<_> = std::iter::once(first)
                .chain(words.iter().copied())
                .collect();
            let mut arguments = self.arguments(at, "", &all);
            arguments.extend(content.map(|it| self.builder.keyword_argument("code", it)));
            let callee = self.builder.global(first, "<run>");
            return self.builder.add(at, Op::Call(callee, arguments.into()));
        };
        if let Some(lowered) = self.built_in(at, &program, words) {
            return lowered;
        }
        if let ("source", Some(path)) = (program.as_str(), words.first()) {
            self.include(*path);
        }
        let arguments = self.arguments(at, &program, words);
        let callee = self.builder.name(first, &program);
        let call = self.builder.add(at, Op::Call(callee, arguments.into()));
        let saves = |word: &Syntax| match (program.as_str(), self.builder.text(*word)) {
            ("curl", option) => option == "--output" || is_option(option, 'o'),
            ("wget", option) => option == "--output-document" || is_option(option, 'O'),
            _ => false,
        };
        let saved = match program.as_str() {
            "tee" => words.last(),
            _ => words
                .iter()
                .position(saves)
                .and_then(|it| words.get(it + 1)),
        };
        let saved = saved.and_then(|path| self.note_written(*path, call));
        match saved {
            Some(saved) => self.builder.non_constant(at, saved),
            None => call,
        }
    }

    fn arguments(&mut self, at: Syntax, program: &str, words: &[Syntax]) -> Vec<Argument> {
        let spellings: Vec<_> = words.iter().map(|it| self.builder.text(*it)).collect();
        let unquoted = spellings.iter().map(|it| it.trim_matches(['"', '\'']));
        let code = find_code(program, &unquoted.collect::<Vec<_>>());
        let input = self.input.take();
        let mut arguments = Vec::new();
        for (index, word) in words.iter().enumerate() {
            let value = self.lower(*word);
            let is_script = code == CodeLocation::File(index);
            let is_code = code == CodeLocation::Word(index)
                || code == CodeLocation::Every
                || (is_script && word.kind() == "process_substitution");
            arguments.push(match spellings[index].trim_matches('"') {
                _ if is_code => self.builder.keyword_argument("code", value),
                "$@" | "${@}" => Argument {
                    passing: Passing::Spread,
                    value,
                },
                _ => Argument::positional(value),
            });
            let keyword = if is_script { "code" } else { "file" };
            let content = self.content(*word);
            arguments.extend(content.map(|it| self.builder.keyword_argument(keyword, it)));
        }
        if code == CodeLocation::Every && words.len() > 1 {
            self.join_code(at, &mut arguments);
        }
        if let Some(input) = &input {
            let keyword = if code == CodeLocation::Input {
                "code"
            } else {
                "stdin"
            };
            let value = self.builder.name(at, input);
            arguments.push(self.builder.keyword_argument(keyword, value));
        }
        self.input = input;
        arguments
    }

    /// `eval a b` runs `a b` as one program, so its words are joined and reported once.
    fn join_code(&mut self, at: Syntax, arguments: &mut Vec<Argument>) {
        let passing = Passing::Keyword(self.builder.identifier("code"));
        let space = self.builder.string(at, " ");
        let words = arguments.extract_if(.., |it| it.passing == passing);
        let parts = words.flat_map(|it| [space, it.value]).skip(1).collect();
        let value = self.builder.template(at, parts);
        arguments.push(Argument { passing, value });
    }

    /// Lowers a built-in command such as `echo` or `read`. `None` for any other command.
    fn built_in(&mut self, at: Syntax, program: &str, words: &[Syntax]) -> Option<NodeId> {
        let spellings: Vec<_> = words.iter().map(|it| self.builder.text(*it)).collect();
        Some(match (program, &spellings[..]) {
            ("echo", _) => {
                let options = spellings
                    .iter()
                    .take_while(|it| matches!(**it, "-n" | "-e" | "-ne" | "-en"));
                let (count, escapes) = (
                    options.clone().count(),
                    options.clone().any(|it| it.contains('e')),
                );
                let mut parts = Vec::new();
                for word in &words[count..] {
                    let value = self.lower(*word);
                    if let (true, Op::Text(text)) =
                        (escapes, &mut self.builder.file.nodes[value.index()].op)
                    {
                        *text = literal::unescape(text).into();
                    }
                    parts.extend([value, self.builder.string(*word, " ")]);
                }
                parts.pop();
                let text = self.builder.template(at, parts);
                self.print(at, text)
            }
            ("printf", ["-v", name, ..]) => {
                let text = self.format(at, &words[2..]);
                self.set(at, name, text)
            }
            ("printf", _) => {
                let text = self.format(at, &words[usize::from(spellings.first() == Some(&"--"))..]);
                self.print(at, text)
            }
            ("read" | "mapfile" | "readarray" | "getopts", _) => self.read(at, program, &spellings),
            ("shift", _) => {
                let (list, first) = (
                    self.builder.name(at, ARGUMENTS),
                    self.builder.add(at, Op::Integer(0)),
                );
                let method = self.builder.field(at, list, "<shift>");
                let count = spellings
                    .first()
                    .and_then(|it| it.parse().ok())
                    .unwrap_or(1_usize);
                let mut nodes = vec![self.builder.call(at, method, &[first]); count.min(9)];
                nodes.push(self.builder.nothing(at));
                self.builder.block(at, nodes)
            }
            ("return", _) if self.function.is_some() => {
                let mut value = self
                    .builder
                    .add(at, Op::Bool(matches!(spellings[..], [] | ["0"])));
                if !matches!(spellings[..], [status] if status.parse::<u8>().is_ok_and(|it| it > 0))
                {
                    let output = self.builder.name(at, OUTPUT);
                    value = self.builder.operation(at, Operator::Or, &[output, value]);
                }
                self.builder.add(at, Op::Return(value))
            }
            ("break", _) => self.builder.add(at, Op::Break),
            ("continue", _) => self.builder.add(at, Op::Continue),
            _ => return None,
        })
    }

    fn format(&mut self, at: Syntax, words: &[Syntax]) -> NodeId {
        let values: Vec<_> = words.iter().map(|it| self.lower(*it)).collect();
        if let Some(first) = values.first()
            && let Op::Text(text) = &mut self.builder.file.nodes[first.index()].op
        {
            *text = literal::unescape(text).into();
            if values.len() == 1 {
                return *first;
            }
        }
        self.builder.call_global(at, "printf", &values)
    }

    fn print(&mut self, at: Syntax, text: NodeId) -> NodeId {
        if self.is_captured || self.function.is_none() {
            return text;
        }
        let output = self.builder.name(at, OUTPUT);
        let longer = self.builder.template(at, vec![output, text]);
        let nodes = vec![
            self.builder.bind(at, OUTPUT, longer),
            self.builder.string(at, ""),
        ];
        self.builder.block(at, nodes)
    }

    fn read(&mut self, at: Syntax, program: &str, spellings: &[&str]) -> NodeId {
        let is_name = |it: &&str| it.chars().all(|it| it.is_ascii_alphanumeric() || it == '_');
        let mut names: Vec<_> = spellings.iter().copied().filter(is_name).collect();
        let source = match (program, self.input.clone()) {
            ("getopts", _) => {
                names = vec!["OPTARG"];
                self.builder.name(at, ARGUMENTS)
            }
            (_, Some(input)) => self.builder.name(at, &input),
            (_, None) => self.builder.global(at, "<input>"),
        };
        if names.is_empty() {
            names.push("REPLY");
        }
        let mut nodes = Vec::new();
        for name in names {
            let line = self.builder.add(at, Op::Element(source));
            nodes.push(self.set(at, name, line));
        }
        nodes.push(self.builder.nothing(at));
        self.builder.block(at, nodes)
    }
}

/// The name that rules know a program by.
pub fn program_name(path: &str) -> String {
    match path.rsplit('/').next().unwrap_or(path) {
        "." => "source".to_owned(),
        name => name.replace('.', "_"),
    }
}

/// Whether a word is a bundle of short options that ends with this one, as `-ec` does with `c`.
fn is_option(word: &str, letter: char) -> bool {
    word.starts_with('-') && !word.starts_with("--") && word.ends_with(letter)
}

/// Where an interpreter finds its program.
#[derive(Clone, Copy, PartialEq, Eq)]
enum CodeLocation {
    Nowhere,
    Every,
    Word(usize),
    File(usize),
    Input,
}

fn find_code(program: &str, words: &[&str]) -> CodeLocation {
    let letter = match program.trim_end_matches(|it: char| it.is_ascii_digit() || it == '_') {
        "eval" => return CodeLocation::Every,
        "source" => return CodeLocation::File(0),
        "sh" | "bash" | "dash" | "zsh" | "ksh" | "ash" | "su" | "runuser" | "python" => 'c',
        "perl" | "ruby" | "node" | "osascript" => 'e',
        "php" => 'r',
        _ => return CodeLocation::Nowhere,
    };
    let is_switching_user = matches!(program, "su" | "runuser");
    for (index, word) in words.iter().enumerate() {
        match *word {
            word if is_option(word, letter) => return CodeLocation::Word(index + 1),
            _ if is_switching_user => {}
            "-" | "-s" | "/dev/stdin" => return CodeLocation::Input,
            "-m" => return CodeLocation::Nowhere,
            word if !word.starts_with('-') => return CodeLocation::File(index),
            _ => {}
        }
    }
    CodeLocation::Input
}
