//! Bash: the entry point, control flow, functions and variables.
//!
//! A command is a call whose value is its output. Variables are named with their `$`, which keeps
//! them apart from commands.

mod commands;
mod state;
mod words;

use rustc_hash::{FxHashMap, FxHashSet};
use tree_sitter::Node as Syntax;

use self::state::{ARGUMENTS, Bash, OUTPUT, Variables};
use super::builder::Builder;
use super::walk::{Lowering, child_of_kind, children, field_children};
use crate::LoweredFile;
use crate::ir::{Collects, FunctionId, FunctionKind, Lookup, NodeId, Op, Operator};

pub fn lower(mut builder: Builder, root: Syntax) -> LoweredFile {
    let arguments = builder.global(root, "<arguments>");
    let mut statements = vec![builder.bind(root, ARGUMENTS, arguments)];
    let mut bash = Bash {
        builder,
        function: None,
        input: None,
        is_captured: false,
        programs: FxHashMap::default(),
        written: FxHashSet::default(),
    };
    statements.extend(bash.lower_children(root));
    bash.builder.finish(root, statements)
}

impl<'a> Lowering<'a> for Bash<'a> {
    fn builder(&mut self) -> &mut Builder<'a> {
        &mut self.builder
    }

    fn lower_kind(&mut self, syntax: Syntax) -> NodeId {
        match syntax.kind() {
            "compound_statement" | "do_group" | "else_clause" | "variable_assignments" => {
                self.sequence(syntax)
            }
            "subshell" => {
                let body = self.sequence(syntax);
                self.contain_exit(syntax, body)
            }
            "command" => self.command(syntax, &[]),
            "pipeline" => self.pipeline(syntax),
            "redirected_statement" => self.redirected(syntax),
            "list" => self.list(syntax),
            "negated_command" => {
                let status = self.status(&children(syntax), syntax);
                self.builder.add(syntax, Op::Not(status))
            }
            "if_statement" => self.if_statement(syntax),
            "while_statement" => {
                let mut condition = self.status(&field_children(syntax, "condition"), syntax);
                if child_of_kind(syntax, "until").is_some() {
                    condition = self.builder.add(syntax, Op::Not(condition));
                }
                let (body, step) = (
                    self.lower_field(syntax, "body"),
                    self.builder.nothing(syntax),
                );
                self.builder.add(syntax, Op::Loop(condition, body, step))
            }
            "for_statement" => self.for_statement(syntax),
            "case_statement" => self.case_statement(syntax),
            "function_definition" => self.function(syntax),
            "variable_assignment" => self.assignment(syntax),
            "declaration_command" => self.declaration(syntax),
            "test_command" => self.lower_first(syntax),
            "unset_command" => self.builder.nothing(syntax),
            kind => self.word(syntax, kind),
        }
    }
}

impl Bash<'_> {
    /// Lowers statements as a condition. Its value is the last one's exit status, not its output.
    fn status(&mut self, statements: &[Syntax], at: Syntax) -> NodeId {
        let mut nodes: Vec<_> = statements.iter().map(|it| self.lower(*it)).collect();
        let is_test = |op: &Op| matches!(op, Op::Call(..) | Op::Binary(..) | Op::Not(_));
        match nodes.pop() {
            Some(last) if is_test(&self.builder.file.node(last).op) => nodes.push(last),
            last => nodes.extend(last.into_iter().chain([self.builder.nothing(at)])),
        }
        self.builder.block(at, nodes)
    }

    /// An `exit` in a subshell ends only the subshell.
    fn contain_exit(&mut self, syntax: Syntax, body: NodeId) -> NodeId {
        let nothing = self.builder.nothing(syntax);
        self.builder
            .add(syntax, Op::try_catch(body, vec![nothing], nothing))
    }

    fn list(&mut self, syntax: Syntax) -> NodeId {
        let is_and = |it| child_of_kind(it, "&&").is_some();
        let (mut operands, mut left) = (Vec::new(), syntax);
        while left.kind() == "list"
            && is_and(left) == is_and(syntax)
            && let [first, second] = children(left)[..]
        {
            operands.push(second);
            left = first;
        }
        if operands.is_empty() {
            return self.sequence(syntax);
        }
        operands.push(left);
        let operands = operands.into_iter().rev();
        let operands: Vec<_> = operands.map(|it| self.status(&[it], it)).collect();
        let operator = if is_and(syntax) {
            Operator::And
        } else {
            Operator::Or
        };
        self.builder.operation(syntax, operator, &operands)
    }

    fn if_statement(&mut self, syntax: Syntax) -> NodeId {
        let (mut arms, mut last) = (Vec::new(), self.builder.nothing(syntax));
        let is_clause = |it: &Syntax| matches!(it.kind(), "elif_clause" | "else_clause");
        let clauses = children(syntax).into_iter().filter(is_clause);
        for clause in std::iter::once(syntax).chain(clauses) {
            let Some(then) = child_of_kind(clause, "then") else {
                last = self.sequence(clause);
                continue;
            };
            let parts = children(clause).into_iter().filter(|it| !is_clause(it));
            let (tests, body): (Vec<_>, Vec<_>) =
                parts.partition(|it| it.start_byte() < then.start_byte());
            let condition = self.status(&tests, clause);
            let body = body.into_iter().map(|it| self.lower(it)).collect();
            arms.push((condition, self.builder.block(clause, body)));
        }
        self.builder.if_chain(syntax, arms, last)
    }

    fn for_statement(&mut self, syntax: Syntax) -> NodeId {
        let values = field_children(syntax, "value").into_iter();
        let values: Vec<_> = values.map(|it| self.lower(it)).collect();
        let collection = match values.is_empty() {
            true => self.builder.name(syntax, ARGUMENTS),
            false => self.builder.list(syntax, &values),
        };
        let element = self.builder.add(syntax, Op::Element(collection));
        let next = self.set(syntax, self.builder.field_text(syntax, "variable"), element);
        let body = self.lower_field(syntax, "body");
        let (body, nothing) = (
            self.builder.block(syntax, vec![next, body]),
            self.builder.nothing(syntax),
        );
        self.builder.add(syntax, Op::Loop(nothing, body, nothing))
    }

    fn case_statement(&mut self, syntax: Syntax) -> NodeId {
        let subject = self.lower_field(syntax, "value");
        let (hold, held) = self.builder.temporary(syntax, subject);
        let (mut arms, last) = (Vec::new(), self.builder.nothing(syntax));
        for item in children(syntax)
            .into_iter()
            .filter(|it| it.kind() == "case_item")
        {
            let patterns = field_children(item, "value");
            let tests = patterns.iter().map(|pattern| {
                let subject = self.builder.name(*pattern, &held);
                self.glob_test(subject, *pattern)
            });
            let tests: Vec<_> = tests.collect();
            let condition = match patterns.iter().any(|it| self.builder.text(*it) == "*") {
                true => self.builder.add(item, Op::Bool(true)),
                false => self.builder.operation(item, Operator::Or, &tests),
            };
            let body = children(item).into_iter().skip(patterns.len());
            let body = body.map(|it| self.lower(it)).collect();
            arms.push((condition, self.builder.block(item, body)));
        }
        let chain = self.builder.if_chain(syntax, arms, last);
        self.builder.block(syntax, vec![hold, chain])
    }

    /// A function keeps a local copy of each global that it assigns, so that a later assignment
    /// replaces an earlier one. Each assignment also writes the global itself.
    fn function(&mut self, syntax: Syntax) -> NodeId {
        let name = commands::program_name(self.builder.field_text(syntax, "name"));
        self.builder
            .begin_function(syntax, FunctionKind::Function, &name);
        self.builder.function().private = true;
        self.builder
            .parameter(syntax, ARGUMENTS, Collects::Positions);
        let empty = self.builder.string(syntax, "");
        let mut body = vec![self.builder.bind(syntax, OUTPUT, empty)];
        if self.is_fork_bomb(syntax) {
            body.push(self.builder.call_global(syntax, "<fork-bomb>", &[]));
        }
        let outer = self.function.replace(Variables::default());
        let streams = (self.input.take(), std::mem::take(&mut self.is_captured));
        let written = syntax.child_by_field_name("body");
        let last = self.lower_optional(syntax, written);
        (self.input, self.is_captured) = streams;
        let variables = std::mem::replace(&mut self.function, outer).unwrap_or_default();
        for name in variables.global {
            let original = self.global_variable(syntax, &name);
            body.push(self.builder.bind(syntax, &name, original));
        }
        let ending = written.and_then(|it| children(it).pop());
        let result = match ending.map(|it| it.kind()) {
            Some("test_command") => last,
            _ => {
                let (hold, held) = self.builder.temporary(syntax, last);
                body.push(hold);
                let parts = [OUTPUT, &held].map(|it| self.builder.name(syntax, it));
                let printed = self.builder.template(syntax, parts.into());
                self.builder.non_constant(syntax, printed)
            }
        };
        body.push(self.builder.add(syntax, Op::Return(result)));
        let body = self.builder.block(syntax, body);
        let function = self.builder.end_function(syntax, Some(body));
        self.builder.bind(syntax, &name, function)
    }

    /// Whether a function only starts several copies of itself, as `:(){ :|:& }` does.
    fn is_fork_bomb(&self, function: Syntax) -> bool {
        let (name, body) = (
            self.builder.field_text(function, "name"),
            self.builder.field_text(function, "body"),
        );
        let commands = body.split(['{', '}', '(', ')', '|', '&', ';', '\n']);
        let mut programs = commands.filter_map(|it| it.split_whitespace().next());
        programs.clone().count() >= 2
            && programs.all(|it| it == name)
            && body
                .replace("&&", "")
                .replace("||", "")
                .contains(['|', '&'])
    }

    /// The global variable of this name, for a function that assigns it.
    fn global_variable(&mut self, at: Syntax, name: &str) -> NodeId {
        let slot = self.builder.declare_top_level(name);
        let variable = &mut self.builder.file.functions[0].variables[slot.index()];
        (variable.captured, variable.assigned_by_inner) = (true, true);
        self.builder.add(at, Op::Outer(FunctionId(0), slot))
    }

    /// Assigns the variable that is spelled `name`.
    fn set(&mut self, at: Syntax, name: &str, value: NodeId) -> NodeId {
        self.set_variable(at, format!("${name}"), value)
    }

    fn set_variable(&mut self, at: Syntax, name: String, value: NodeId) -> NodeId {
        let is_first = !self.is_declared_here(&name);
        let assignment = self.builder.bind(at, &name, value);
        match &mut self.function {
            Some(function) if !function.local.contains(&name) => {
                function.global.extend(is_first.then(|| name.clone()));
                let original = self.global_variable(at, &name);
                self.builder.assign(at, original, assignment)
            }
            _ => assignment,
        }
    }

    fn is_declared_here(&mut self, name: &str) -> bool {
        let before = self.builder.function().variables.len();
        self.builder.declare(name);
        self.builder.function().variables.len() == before
    }

    fn assignment(&mut self, syntax: Syntax) -> NodeId {
        let spelled = self.builder.field_text(syntax, "name");
        let name = spelled.split('[').next().unwrap_or(spelled);
        let mut value = match syntax.child_by_field_name("value") {
            Some(value) => self.lower(value),
            None => self.builder.string(syntax, ""),
        };
        let program = self
            .builder
            .field_text(syntax, "value")
            .trim_matches(['"', '\'']);
        match program.is_empty() || program.contains(['$', '`', '(']) {
            true => self.programs.remove(name),
            false => self.programs.insert(name, program),
        };
        if name != spelled || child_of_kind(syntax, "+=").is_some() {
            let before = self.variable(syntax, name);
            value = self
                .builder
                .operation(syntax, Operator::Add, &[before, value]);
        }
        // Other programs read the environment, so the rules see each assignment.
        let label = self.builder.string(syntax, name);
        let set = self.set(syntax, name, value);
        self.builder.call_global(syntax, "<assign>", &[label, set])
    }

    fn declaration(&mut self, syntax: Syntax) -> NodeId {
        let is_local = !self.builder.text(syntax).starts_with(['e', 'r']);
        let mut nodes = Vec::new();
        for part in children(syntax) {
            let name = part.child_by_field_name("name").unwrap_or(part);
            if let Some(function) = &mut self.function
                && is_local
            {
                function
                    .local
                    .insert(format!("${}", self.builder.text(name)));
            }
            nodes.push(self.lower(part));
        }
        nodes.push(self.builder.nothing(syntax));
        self.builder.block(syntax, nodes)
    }

    /// Handles `source path`: imports the functions and variables of that script.
    fn include(&mut self, path: Syntax) {
        let spelled = self.builder.text(path).trim_end_matches(['"', '\'']);
        let tail = spelled.rsplit(['$', ')', '}']).next().unwrap_or(spelled);
        let tail = match tail.len() < spelled.len() {
            true => tail.split_once('/').map_or("", |it| it.1),
            false => tail.trim_start_matches(['"', '\'']),
        };
        let mut parts: Vec<&str> = self.builder.directory().split('/').collect();
        for part in tail.rsplit_once('.').map_or(tail, |it| it.0).split('/') {
            match part {
                ".." => drop(parts.pop()),
                part => parts.push(part),
            }
        }
        parts.retain(|part| !matches!(*part, "" | "."));
        let key = parts.join("/");
        // An import with an empty name would hide every program that the rules know.
        if key.is_empty() {
            return;
        }
        let import = self
            .builder
            .import(path, &format!("./{key}"), &key, Lookup::Exact);
        self.builder.file.wildcard_imports.push(import);
    }
}
