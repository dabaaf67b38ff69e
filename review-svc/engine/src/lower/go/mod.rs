//! Go: the entry point and statements.
//!
//! A pointer is lowered as what it points to. Syntax that rules speak of is presented to them as
//! a call:
//!
//! | Syntax | Call |
//! |---|---|
//! | `http.Cookie{Name: x}` | `http.Cookie.<literal>({Name: x})` |
//! | `if table[x]`, `_, ok := table[x]` | `<has-key>(table, x)` |
//! | `for x := range table` | `<keys>(table)` |
//! | `*p = x`, `p <- x` | `<store>(p, x)` |
//! | `[]byte(x)` | `string(x)` |
//! | `u.Path = x`, `url.URL{Path: x}`, `u.JoinPath(x)` | `<url-part>(x)` |
//! | `fmt.Fprintf(w, format, x)` | `fmt.Fprintf(w, fmt.Sprintf(format, x))` |
//! | The URL in `http.NewRequest` | `<address>(url)`, or `<hooked-address>(url)` in a file that sets a dial hook |
//! | `dialer.Control = f` | Also `<dial-hook>(dialer, f)` |
//!
//! In a method `Send(context.Context, *pb.SendRequest)`, the message is annotated `<rpc-request>`.

mod assignments;
mod calls;
mod expressions;
mod functions;
mod packages;
mod ranges;
mod requests;
mod state;
mod statuses;
mod syntax;
mod types;

use rustc_hash::{FxHashMap, FxHashSet};
use tree_sitter::Node as Syntax;

pub use self::packages::{is_manifest, lower_manifest};
use self::state::{Go, OutgoingRequests};
use self::syntax::listed;
use super::builder::Builder;
use super::walk::{Lowering, child_of_kind, children, field_children, first_child};
use crate::LoweredFile;
use crate::ir::{Case, NodeId, Op, Switch};

pub fn lower(mut builder: Builder, root: Syntax) -> LoweredFile {
    builder.scopes.declare_before_use = true;
    builder.file.module = builder.directory().to_owned();
    let mut go = Go {
        builder,
        is_program: false,
        results: Vec::new(),
        failed: Vec::new(),
        statuses: FxHashSet::default(),
        sequences: FxHashSet::default(),
        sequence_fields: FxHashSet::default(),
        variable_types: FxHashMap::default(),
        requests: OutgoingRequests::default(),
    };
    // Go ignores the order of declarations, so they are sorted with dependencies first.
    let mut declarations = children(root);
    declarations.sort_by_key(|it| match it.kind() {
        "package_clause" | "import_declaration" => 0,
        "type_declaration" => 1,
        "function_declaration" | "method_declaration" => 2,
        "const_declaration" => 3,
        _ => 4,
    });
    let statements = declarations.into_iter().map(|it| go.lower(it)).collect();
    go.mark_hooked_addresses();
    go.builder.finish(root, statements)
}

impl<'a> Lowering<'a> for Go<'a> {
    fn builder(&mut self) -> &mut Builder<'a> {
        &mut self.builder
    }

    fn lower_kind(&mut self, syntax: Syntax) -> NodeId {
        if matches!(syntax.kind(), "statement_list" | "if_statement") {
            self.note_statuses(syntax);
        }
        match syntax.kind() {
            "block" => self.scoped(|this| this.sequence(syntax)),
            "statement_list"
            | "expression_statement"
            | "labeled_statement"
            | "import_declaration"
            | "import_spec_list"
            | "type_declaration"
            | "const_declaration"
            | "var_declaration"
            | "var_spec_list" => self.sequence(syntax),
            "package_clause" => {
                self.is_program =
                    first_child(syntax).is_some_and(|it| self.builder.text(it) == "main");
                self.builder.nothing(syntax)
            }
            "import_spec" => self.import(syntax),
            "type_spec" | "type_alias" => self.type_declaration(syntax),
            "function_declaration" | "method_declaration" | "func_literal" => self.function(syntax),
            "const_spec" | "var_spec" => self.variables(syntax),
            "short_var_declaration" | "assignment_statement" | "receive_statement" => {
                self.assignment(syntax)
            }
            "inc_statement" | "dec_statement" => {
                let target = self.lower_first(syntax);
                self.increment(syntax, target)
            }
            "send_statement" => {
                let parts = ["channel", "value"].map(|it| self.lower_field(syntax, it));
                self.builder.call_global(syntax, "<store>", &parts)
            }
            "if_statement" => self.scoped(|this| this.branch(syntax)),
            "for_statement" => self.scoped(|this| this.repeat(syntax)),
            "expression_switch_statement" | "type_switch_statement" | "select_statement" => {
                self.scoped(|this| this.switch(syntax))
            }
            // These calls run later, so they can neither exit nor validate anything on this path.
            "go_statement" | "defer_statement" => {
                let call = self.lower_first(syntax);
                self.builder.maybe_run(syntax, call)
            }
            "return_statement" => self.return_statement(syntax),
            "break_statement" => self.builder.add(syntax, Op::Break),
            "continue_statement" => self.builder.add(syntax, Op::Continue),
            "goto_statement" | "fallthrough_statement" | "empty_statement" | "label_name" => {
                self.builder.nothing(syntax)
            }
            kind => self.expression(syntax, kind),
        }
    }
}

impl Go<'_> {
    fn branch(&mut self, syntax: Syntax) -> NodeId {
        let start = syntax.child_by_field_name("initializer");
        let mut steps: Vec<_> = start.map(|it| self.lower(it)).into_iter().collect();
        let written = syntax.child_by_field_name("condition");
        let condition = match written {
            Some(condition) => self.condition(condition),
            None => self.builder.nothing(syntax),
        };
        let failed = written.and_then(|it| self.builder.text(it).strip_suffix(" != nil"));
        self.failed.push(failed.unwrap_or_default());
        let then = self.lower_field(syntax, "consequence");
        self.failed.pop();
        let otherwise = self.lower_field(syntax, "alternative");
        steps.push(self.builder.add(syntax, Op::If(condition, then, otherwise)));
        self.builder.block(syntax, steps)
    }

    fn repeat(&mut self, syntax: Syntax) -> NodeId {
        let head = first_child(syntax).filter(|it| it.kind() != "block");
        let nothing = self.builder.nothing(syntax);
        let (start, condition, step) = match head {
            Some(clause) if clause.kind() == "range_clause" => return self.range(syntax, clause),
            Some(clause) if clause.kind() == "for_clause" => (
                self.lower_field(clause, "initializer"),
                self.lower_field(clause, "condition"),
                self.lower_field(clause, "update"),
            ),
            Some(condition) => (nothing, self.lower(condition), nothing),
            None => (nothing, self.builder.add(syntax, Op::Bool(true)), nothing),
        };
        let body = self.lower_field(syntax, "body");
        let repeat = self.builder.add(syntax, Op::Loop(condition, body, step));
        self.builder.block(syntax, vec![start, repeat])
    }

    /// A `switch` of either kind, or a `select`.
    fn switch(&mut self, syntax: Syntax) -> NodeId {
        let start = self.lower_field(syntax, "initializer");
        let value = match syntax.child_by_field_name("value") {
            Some(value) => self.lower(value),
            None => self.builder.add(syntax, Op::Bool(true)),
        };
        let (hold, held) = self.builder.temporary(syntax, value);
        let subject = match syntax.kind() {
            "expression_switch_statement" => self.builder.name(syntax, &held),
            _ => self.builder.nothing(syntax),
        };
        let alias = listed(syntax, "alias").pop();
        let mut clauses = children(syntax);
        clauses.retain(|it| it.kind().ends_with("_case"));
        let cases = clauses.into_iter().map(|clause| {
            let labels = match clause.kind() {
                "default_case" => Vec::new(),
                "expression_case" => (listed(clause, "value").into_iter())
                    .map(|it| self.condition(it))
                    .collect(),
                _ => vec![self.builder.nothing(clause)],
            };
            let body = self.scoped(|this| this.case(clause, alias, &held));
            Case { labels, body }
        });
        let switch = Switch {
            subject,
            cases: cases.collect(),
            falls_through: true,
        };
        let switch = self.builder.add(syntax, Op::Switch(Box::new(switch)));
        self.builder.block(syntax, vec![start, hold, switch])
    }

    /// In a type switch, `alias` is the value in the variable `held`, with the case's type.
    fn case(&mut self, clause: Syntax, alias: Option<Syntax>, held: &str) -> NodeId {
        let mut steps = vec![self.lower_field(clause, "communication")];
        if let Some(alias) = alias {
            let mut value = self.builder.name(alias, held);
            if let [only] = field_children(clause, "type")[..] {
                value = self.typed(value, Some(only));
            }
            steps.push(self.assign_to(alias, value, true));
        }
        let statements = child_of_kind(clause, "statement_list");
        steps.push(self.lower_optional(clause, statements));
        if statements.is_none_or(|it| child_of_kind(it, "fallthrough_statement").is_none()) {
            steps.push(self.builder.add(clause, Op::Break));
        }
        self.builder.block(clause, steps)
    }
}
