//! C and C++: the entry point and statements.
//!
//! All files share one module. A pointer is lowered as what it points to, namespaces are dropped
//! (`std::system` is `system`), and both sides of a preprocessor condition are read. Macros are not
//! expanded. [`memory`] lists what is presented to the rules about buffers.

mod declarations;
mod expressions;
mod memory;
mod state;

use rustc_hash::FxHashSet;
use tree_sitter::Node as Syntax;

use self::state::{C, MemoryState};
use super::builder::Builder;
use super::switches;
use super::walk::{Lowering, children};
use crate::LoweredFile;
use crate::ir::{NodeId, Op};

pub fn lower(mut builder: Builder, root: Syntax) -> LoweredFile {
    builder.file.module.clear();
    builder.file.implicit_receiver = true;
    builder.scopes.declare_before_use = true;
    let mut c = C {
        builder,
        memory: MemoryState::default(),
        streams: FxHashSet::from_iter(["cin", "std::cin"]),
        hoisted: Vec::new(),
    };
    let statements = c.lower_children(root);
    c.hoisted.extend(statements);
    c.builder.finish(root, c.hoisted)
}

impl<'a> Lowering<'a> for C<'a> {
    fn builder(&mut self) -> &mut Builder<'a> {
        &mut self.builder
    }

    fn lower_kind(&mut self, syntax: Syntax) -> NodeId {
        match syntax.kind() {
            "compound_statement" => {
                let entered = self.memory.enter_scope();
                let block = self.scoped(|this| this.statements(syntax, children(syntax)));
                self.memory.leave_scope(entered);
                block
            }
            "expression_statement"
            | "else_clause"
            | "declaration_list"
            | "field_declaration_list"
            | "condition_clause"
            | "init_statement"
            | "attributed_statement"
            | "template_declaration"
            | "friend_declaration" => self.sequence(syntax),
            "namespace_definition" | "linkage_specification" | "catch_clause" => {
                self.lower_field(syntax, "body")
            }
            "declaration" | "field_declaration" => self.declaration(syntax),
            "function_definition" => self.function(syntax),
            "class_specifier" | "struct_specifier" | "union_specifier" => self.class(syntax),
            "if_statement" => self.conditional(syntax),
            "while_statement" => self.while_loop(syntax),
            "do_statement" => self.do_while_loop(syntax),
            "for_statement" => self.counting_loop(syntax, "initializer", "update"),
            "for_range_loop" => self.scoped(|this| {
                let collection = this.lower_field(syntax, "right");
                let target = this.declare(syntax, syntax.child_by_field_name("declarator"));
                let body = this.lower_field(syntax, "body");
                this.builder.for_each(syntax, target, collection, body)
            }),
            "switch_statement" => self.scoped(|this| switches::falling_through(this, syntax)),
            "try_statement" => self.try_clauses(syntax, "catch_clause"),
            "return_statement" | "co_return_statement" => self.unary(syntax, Op::Return),
            "throw_statement" | "goto_statement" => self.unary(syntax, Op::Throw),
            "labeled_statement" | "case_statement" => {
                self.memory.forget_freed();
                self.sequence(syntax)
            }
            "break_statement" => self.builder.add(syntax, Op::Break),
            "continue_statement" => self.builder.add(syntax, Op::Continue),
            "preproc_if" | "preproc_ifdef" | "preproc_elif" | "preproc_elifdef"
            | "preproc_else" => self.preprocessor_condition(syntax),
            "preproc_def" => self.constant_macro(syntax),
            "preproc_include"
            | "preproc_function_def"
            | "preproc_call"
            | "type_definition"
            | "enum_specifier"
            | "alias_declaration"
            | "using_declaration"
            | "namespace_alias_definition"
            | "static_assert_declaration"
            | "template_parameter_list"
            | "attribute_declaration"
            | "access_specifier"
            | "statement_identifier" => self.builder.nothing(syntax),
            kind => self.expression(syntax, kind),
        }
    }
}

impl C<'_> {
    /// Lowers `goto` as a throw, which the next label catches.
    fn statements(&mut self, at: Syntax, statements: Vec<Syntax>) -> NodeId {
        let (mut done, mut since_label) = (Vec::new(), Vec::new());
        let mut freed = Vec::new();
        for statement in statements {
            if statement.kind() == "labeled_statement" {
                let body = self.builder.block(at, std::mem::take(&mut since_label));
                let nothing = self.builder.nothing(statement);
                let op = Op::try_catch(body, vec![nothing], nothing);
                done.push(self.builder.add(statement, op));
            }
            since_label.push(self.lower(statement));
            freed.extend(self.note_freed(statement));
        }
        freed
            .into_iter()
            .for_each(|it| self.memory.mark_not_freed(it));
        done.extend(since_label);
        self.builder.block(at, done)
    }

    fn preprocessor_condition(&mut self, syntax: Syntax) -> NodeId {
        let fields = ["condition", "name", "alternative"].map(|it| syntax.child_by_field_name(it));
        let mut statements = children(syntax);
        statements.retain(|it| !fields.contains(&Some(*it)));
        if self.builder.field_text(syntax, "condition") == "0" {
            return self.lower_field(syntax, "alternative");
        }
        let body = self.statements(syntax, statements);
        if syntax.kind() == "preproc_else" {
            return body;
        }
        let otherwise = self.lower_field(syntax, "alternative");
        let either = self.builder.nothing(syntax);
        self.builder.add(syntax, Op::If(either, body, otherwise))
    }
}
