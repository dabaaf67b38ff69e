//! Java: the entry point and statements.

pub(super) mod accessors;
pub(super) mod annotations;
pub(super) mod binding;
mod definitions;
mod expressions;
mod generated;
pub(super) mod handlers;
pub(super) mod imports;
mod lombok;
mod mybatis;
mod patterns;
mod state;

use rustc_hash::FxHashSet;
use tree_sitter::Node as Syntax;

use self::handlers::Handler;
use self::state::Java;
use super::builder::Builder;
use super::walk::{Lowering, child_of_kind, children, field_children};
use crate::LoweredFile;
use crate::ir::{NodeId, Op};
pub use mybatis::{is_mapper, lower_mapper};

pub fn lower(mut builder: Builder, root: Syntax) -> LoweredFile {
    builder.scopes.declare_before_use = true;
    builder.file.implicit_receiver = true;
    builder.file.module.clear();
    let mut java = Java {
        builder,
        imported: FxHashSet::default(),
        is_controller: false,
        handler: Handler::default(),
    };
    let statements = java.lower_children(root);
    java.builder.finish(root, statements)
}

impl<'a> Lowering<'a> for Java<'a> {
    fn builder(&mut self) -> &mut Builder<'a> {
        &mut self.builder
    }

    fn lower_kind(&mut self, syntax: Syntax) -> NodeId {
        match syntax.kind() {
            "block" | "constructor_body" => self.scoped(|this| this.sequence(syntax)),
            "expression_statement"
            | "synchronized_statement"
            | "static_initializer"
            | "finally_clause"
            | "resource_specification"
            | "yield_statement"
            | "assert_statement" => self.sequence(syntax),
            "labeled_statement" => self.lower_optional(syntax, children(syntax).pop()),
            "local_variable_declaration" | "field_declaration" | "constant_declaration" => {
                let declarators = field_children(syntax, "declarator").into_iter();
                let assignments = declarators.map(|it| self.variable(syntax, it)).collect();
                self.builder.block(syntax, assignments)
            }
            "resource" if syntax.child_by_field_name("name").is_some() => {
                self.variable(syntax, syntax)
            }
            "if_statement" | "ternary_expression" => self.conditional(syntax),
            "while_statement" => self.while_loop(syntax),
            "do_statement" => self.do_while_loop(syntax),
            "for_statement" => self.counting_loop(syntax, "init", "update"),
            "enhanced_for_statement" => self.scoped(|this| {
                let collection = this.lower_field(syntax, "value");
                let target = this.declare(syntax, this.builder.field_text(syntax, "name"));
                let body = this.lower_field(syntax, "body");
                this.builder.for_each(syntax, target, collection, body)
            }),
            "switch_expression" => self.scoped(|this| this.switch(syntax)),
            "try_statement" | "try_with_resources_statement" => {
                self.scoped(|this| this.try_clauses(syntax, "catch_clause"))
            }
            "catch_clause" => self.scoped(|this| {
                let parameter = child_of_kind(syntax, "catch_formal_parameter").unwrap_or(syntax);
                let error = this.builder.unknown(parameter);
                let caught =
                    this.builder
                        .bind(parameter, this.builder.field_text(parameter, "name"), error);
                let body = this.lower_field(syntax, "body");
                this.builder.block(syntax, vec![caught, body])
            }),
            "return_statement" => {
                let value = self.lower_first(syntax);
                self.handler.leave(&mut self.builder, syntax, value)
            }
            "throw_statement" => self.unary(syntax, Op::Throw),
            "break_statement" => self.builder.add(syntax, Op::Break),
            "continue_statement" => self.builder.add(syntax, Op::Continue),
            "package_declaration" => {
                let name = children(syntax)
                    .pop()
                    .map_or("", |it| self.builder.text(it));
                self.builder.file.module = name.replace('.', "/");
                self.builder.nothing(syntax)
            }
            "import_declaration" => self.import(syntax),
            "class_declaration"
            | "interface_declaration"
            | "enum_declaration"
            | "record_declaration" => self.named_class(syntax),
            "method_declaration"
            | "constructor_declaration"
            | "compact_constructor_declaration" => self.method(syntax),
            "enum_constant" => self.enum_constant(syntax),
            "enum_body_declarations" => self.members(syntax),
            "annotation_type_declaration" | "module_declaration" => self.builder.nothing(syntax),
            kind => self.expression(syntax, kind),
        }
    }
}

impl Java<'_> {
    /// Declares a variable of the type in `declaration`, and returns it as a target.
    fn declare(&mut self, declaration: Syntax, name: &str) -> NodeId {
        let declared = declaration
            .child_by_field_name("type")
            .and_then(|it| self.type_name(it));
        let declared = declared.or_else(|| {
            let annotations = self.annotated_with(declaration);
            binding::validated_type(&mut self.builder, &annotations)
        });
        let is_field = declaration.kind() == "field_declaration";
        let [is_final, is_static] =
            ["final", "static"].map(|it| is_field && self.has_modifier(declaration, it));
        let variable = self.builder.declare(name);
        variable.declared_type = declared;
        variable.fixed = declaration.kind() == "constant_declaration" || is_final;
        variable.is_static = is_static;
        self.builder.name(declaration, name)
    }

    fn variable(&mut self, declaration: Syntax, declarator: Syntax) -> NodeId {
        let value = declarator
            .child_by_field_name("value")
            .map(|it| self.lower(it));
        let name = declarator.child_by_field_name("name").unwrap_or(declarator);
        let target = self.declare(declaration, self.builder.text(name));
        self.builder.file.nodes[target.index()].span = crate::Span::new(name.byte_range());
        match value {
            Some(value) => self.builder.assign(declarator, target, value),
            None => self.builder.nothing(declarator),
        }
    }
}
