//! C#: the entry point and statements.
//!
//! All files share one module, since `global using` lines and project files import namespaces
//! that a file does not name. Rules see this syntax as calls:
//!
//! | Syntax | Call |
//! |---|---|
//! | `[Name(a)]`, also `[NameAttribute]` | `Name(a)` |
//! | `x.TryName(a, out b)` | What `b` holds after a library's method is `x.<out>TryName(a)` |
//! | `Regex.Name(text, pattern)`, as against a method of one expression | `<regex>.Name(text, pattern)` |
//! | A property of the type `DbSet<Name>`, and `Set<Name>()` | `<rows>("Name")` |
//! | `(MarkupString)a` | `MarkupString(a)` |
//! | `a with { ... }` | `<copy>(a)`, and then assignments |
//! | `new(a)`, where the type is not in sight | `<new>(a)` |
//!
//! `web.rs` lists the marks that ASP.NET's conventions are given.

mod attributes;
mod calls;
mod classes;
mod creation;
mod expressions;
mod fields;
mod linq;
mod mediator;
mod methods;
mod patterns;
mod preprocessor;
mod state;
mod strings;
mod syntax;
mod types;
mod web;

use rustc_hash::FxHashSet;
use tree_sitter::Node as Syntax;

use self::state::{CSharp, Class, Method, Names};
use self::syntax::{declarators, operands};
use super::builder::Builder;
use super::walk::{Lowering, child_of_kind, children, first_child};
use crate::LoweredFile;
use crate::ir::{Collects, FunctionKind, NodeId, Op};

pub fn lower(mut builder: Builder, root: Syntax) -> LoweredFile {
    builder.file.implicit_receiver = true;
    builder.file.module.clear();
    let mut csharp = CSharp {
        builder,
        names: Names::default(),
        class: Class::default(),
        method: Method::default(),
        conditional_receiver: None,
        references: 0,
        branches: 0,
        read_branches: FxHashSet::default(),
    };
    let mut declarations = children(root);
    declarations.retain(|it| it.kind() != "global_statement");
    let mut statements: Vec<_> = (declarations.into_iter().map(|it| csharp.lower(it))).collect();
    statements.extend(csharp.main(root));
    statements.extend(csharp.branches_outside_blocks(root));
    csharp.mark_endpoints(root);
    csharp.builder.finish(root, statements)
}

impl<'a> Lowering<'a> for CSharp<'a> {
    fn builder(&mut self) -> &mut Builder<'a> {
        &mut self.builder
    }

    fn lower_kind(&mut self, syntax: Syntax) -> NodeId {
        match syntax.kind() {
            "block" => self.scoped(|this| {
                let mut cursor = syntax.walk();
                let parts: Vec<_> = syntax.named_children(&mut cursor).collect();
                this.statements(syntax, &parts)
            }),
            "using_statement" | "fixed_statement" => self.scoped(|this| this.sequence(syntax)),
            "global_statement"
            | "expression_statement"
            | "declaration_list"
            | "lock_statement"
            | "checked_statement"
            | "unsafe_statement"
            | "finally_clause" => self.sequence(syntax),
            "local_declaration_statement" | "labeled_statement" => {
                self.lower_optional(syntax, children(syntax).pop())
            }
            "variable_declaration" => self.variables(syntax),
            "if_statement" | "conditional_expression" => {
                self.in_branch(true, |this| this.conditional(syntax))
            }
            "while_statement" => self.while_loop(syntax),
            "do_statement" => self.do_while_loop(syntax),
            "for_statement" => self.counting_loop(syntax, "initializer", "update"),
            "foreach_statement" => self.scoped(|this| this.for_each(syntax)),
            "switch_statement" => self.scoped(|this| this.switch_statement(syntax)),
            "try_statement" => self.try_clauses(syntax, "catch_clause"),
            "catch_clause" => self.scoped(|this| this.catch(syntax)),
            "return_statement" | "arrow_expression_clause" => {
                self.result(syntax, operands(syntax).pop())
            }
            "yield_statement" if first_child(syntax).is_some() => self.unary(syntax, Op::Yield),
            "yield_statement" => self.unary(syntax, Op::Return),
            "throw_statement" | "throw_expression" => self.unary(syntax, Op::Throw),
            "break_statement" => self.builder.add(syntax, Op::Break),
            "continue_statement" => self.builder.add(syntax, Op::Continue),
            "using_directive" => self.using(syntax),
            "namespace_declaration" | "file_scoped_namespace_declaration" => self.namespace(syntax),
            "class_declaration"
            | "struct_declaration"
            | "interface_declaration"
            | "record_declaration"
            | "union_declaration"
            | "enum_declaration" => self.class(syntax),
            "method_declaration" if let Some(handler) = self.handler(syntax) => {
                let both = vec![handler, self.method(syntax, None)];
                self.builder.block(syntax, both)
            }
            "method_declaration"
            | "constructor_declaration"
            | "destructor_declaration"
            | "operator_declaration"
            | "conversion_operator_declaration" => self.method(syntax, None),
            "extension_declaration" => self.extension_block(syntax),
            "local_function_statement" => self.local_function(syntax),
            "property_declaration" | "indexer_declaration" | "event_declaration" => {
                self.accessors(syntax)
            }
            // A class declares its fields and runs their initialisers before its other members.
            "field_declaration"
            | "event_field_declaration"
            | "enum_member_declaration"
            | "delegate_declaration"
            | "global_attribute"
            | "extern_alias_directive"
            | "shebang_directive"
            | "empty_statement"
            | "goto_statement" => self.builder.nothing(syntax),
            kind => self.expression(syntax, kind),
        }
    }
}

impl<'a> CSharp<'a> {
    /// Top-level statements are the body of `Main`, so no other file sees their variables.
    fn main(&mut self, root: Syntax) -> Option<NodeId> {
        let first = child_of_kind(root, "global_statement")?;
        let mut parts: Vec<_> = root.named_children(&mut root.walk()).collect();
        parts.retain(|it| it.kind() == "global_statement" || it.kind().starts_with("preproc_"));
        self.builder
            .begin_function(root, FunctionKind::Function, "Main");
        self.builder.parameter(first, "args", Collects::One);
        let body = self.statements(first, &parts);
        Some(self.builder.end_function(first, Some(body)))
    }

    fn in_branch(&mut self, is_inside: bool, lower: impl FnOnce(&mut Self) -> NodeId) -> NodeId {
        self.branches += usize::from(is_inside);
        let node = lower(self);
        self.branches -= usize::from(is_inside);
        node
    }

    fn namespace(&mut self, syntax: Syntax) -> NodeId {
        let name = self.builder.field_text(syntax, "name");
        self.names.roots.extend(name.split('.').next());
        let outer = std::mem::replace(&mut self.names.namespace, name);
        let members = children(syntax).into_iter().skip(1);
        let members = members.map(|it| self.lower(it)).collect();
        if syntax.kind() == "namespace_declaration" {
            self.names.namespace = outer;
        }
        self.builder.block(syntax, members)
    }

    fn using(&mut self, syntax: Syntax) -> NodeId {
        let named = children(syntax).pop();
        let named = named.map_or("", |it| self.builder.text(it));
        match self.builder.field_text(syntax, "name") {
            "" if child_of_kind(syntax, "static").is_some() => self.names.has_static_using = true,
            "" => drop(self.names.usings.insert(named)),
            alias => drop(self.names.aliases.insert(alias, named)),
        }
        (self.names.roots).extend(named.split_once('.').map(|it| it.0));
        self.builder.nothing(syntax)
    }

    fn variables(&mut self, syntax: Syntax) -> NodeId {
        let declared = self.builder.field_text(syntax, "type");
        let mut steps = Vec::new();
        for (name, value) in declarators(syntax) {
            let made = value.and_then(|it| self.class_of(it));
            let value = value.map(|it| self.lower_with_type(it, declared));
            let target = self.declare(name, declared);
            (self.names.classes).extend(self.builder.find(self.word(name)).zip(made));
            steps.extend(value.map(|value| self.builder.assign(name, target, value)));
        }
        self.builder.block(syntax, steps)
    }

    /// Declares a variable of the type `spelling`, and returns it as a target.
    fn declare(&mut self, name: Syntax, spelling: &'a str) -> NodeId {
        let (declared, word) = (self.type_of(name, spelling), self.word(name));
        self.builder.declare(word).declared_type = declared;
        let variable = self.builder.find(word).filter(|_| declared.is_some());
        self.names.classes.extend(variable.map(|it| (it, spelling)));
        self.builder.name(name, word)
    }

    fn for_each(&mut self, syntax: Syntax) -> NodeId {
        let collection = self.lower_field(syntax, "right");
        let target = match syntax.child_by_field_name("left") {
            Some(name) if name.kind() == "identifier" => {
                self.declare(name, self.builder.field_text(syntax, "type"))
            }
            Some(parts) => self.target(parts),
            None => self.builder.nothing(syntax),
        };
        let body = self.lower_field(syntax, "body");
        self.builder.for_each(syntax, target, collection, body)
    }

    fn catch(&mut self, syntax: Syntax) -> NodeId {
        let mut steps = Vec::new();
        if let Some(caught) = child_of_kind(syntax, "catch_declaration")
            && let Some(name) = caught.child_by_field_name("name")
        {
            let target = self.declare(name, self.builder.field_text(caught, "type"));
            let error = self.builder.unknown(caught);
            steps.push(self.builder.assign(caught, target, error));
        }
        steps.extend(child_of_kind(syntax, "catch_filter_clause").map(|it| self.lower_first(it)));
        steps.push(self.lower_field(syntax, "body"));
        self.builder.block(syntax, steps)
    }

    fn result(&mut self, syntax: Syntax, value: Option<Syntax>) -> NodeId {
        let value = match value {
            Some(value) => self.lower_with_type(value, self.method.returns),
            None => self.builder.nothing(syntax),
        };
        self.builder.add(syntax, Op::Return(value))
    }
}
