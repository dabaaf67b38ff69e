//! JavaScript: declarations, assignments and destructuring.

use tree_sitter::Node as Syntax;

use super::modules::EXPORTS;
use super::state::JavaScript;
use super::syntax::{is_function, unwrapped};
use crate::ir::{NodeId, Op, Operator};
use crate::lower::walk::{Lowering, children, first_child};

/// Where the names in a pattern are declared.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum DeclarationScope {
    Nothing,
    InBlock,
    InFunction,
}

impl<'a> JavaScript<'a> {
    pub(super) fn declaration(&mut self, syntax: Syntax, declaring: DeclarationScope) -> NodeId {
        let parts =
            children(syntax)
                .into_iter()
                .map(|part| match part.child_by_field_name("name") {
                    Some(target) => self.declarator(part, target, declaring),
                    None => self.lower(part),
                });
        let parts = parts.collect();
        self.builder.block(syntax, parts)
    }

    fn declarator(
        &mut self,
        syntax: Syntax,
        target: Syntax,
        declaring: DeclarationScope,
    ) -> NodeId {
        let name = (target.kind() == "identifier").then(|| self.builder.text(target));
        let written = syntax.child_by_field_name("value");
        let value = match (name, written) {
            (Some(name), Some(value)) if is_function(value) => self.named_function(value, name),
            (Some(name), Some(value)) if value.kind() == "class" => self.class(value, name),
            (Some(_), Some(value)) if value.kind() == "object" => {
                self.nested(value, |this| this.object(value, name))
            }
            (_, Some(value)) => self.lower(value),
            (Some(name), None) if !self.declare(name, declaring) => {
                return self.builder.nothing(syntax);
            }
            (_, None) => self.builder.add(syntax, Op::Null),
        };
        if let (Some(name), Some(value)) = (name, written) {
            self.note_exports_alias(name, value);
        }
        if let Some(value) = written {
            self.note_required(target, value);
        }
        let value = self.annotated(syntax, value);
        self.assign_to(target, value, declaring)
    }

    /// Returns whether the name is new: `var x` may repeat, and then changes nothing.
    fn declare(&mut self, name: &str, declaring: DeclarationScope) -> bool {
        let before = self.builder.function().variables.len();
        let identifier = self.builder.identifier(name);
        let (scopes, file) = (&mut self.builder.scopes, &mut self.builder.file);
        match declaring {
            DeclarationScope::Nothing => {}
            DeclarationScope::InBlock => drop(scopes.declare(identifier, file)),
            DeclarationScope::InFunction => scopes.declare_in_function(identifier, file),
        }
        self.builder.function().variables.len() > before
    }

    /// Outside strict mode, assigning to an undeclared name makes a global variable.
    pub(super) fn declare_implicit_globals(&mut self) {
        for name in std::mem::take(&mut self.assigned) {
            // Assigning to `location` navigates the browser, so it must stay the built-in.
            if name != "location" {
                self.builder.declare_top_level(name);
            }
        }
    }

    pub(super) fn assignment(&mut self, syntax: Syntax) -> NodeId {
        let Some(target) = syntax.child_by_field_name("left").map(unwrapped) else {
            return self.other(syntax);
        };
        let written = syntax.child_by_field_name("right");
        let value = match (written, target.child_by_field_name("property")) {
            (Some(value), Some(name)) if is_function(value) => {
                self.function(value, self.builder.text(name))
            }
            (Some(value), _) if value.kind() == "object" && self.is_exports(target) => {
                self.nested(value, |this| this.object(value, Some(EXPORTS)))
            }
            _ => self.lower_optional(syntax, written),
        };
        if self.is_exports(target) {
            return self.replace_exports(syntax, written, value);
        }
        let value = match self.builder.field_text(target, "property") {
            "pathname" | "search" | "hash" => {
                self.builder.call_global(syntax, "<after-host>", &[value])
            }
            _ => value,
        };
        let assignment = self.assign_to(target, value, DeclarationScope::Nothing);
        match self.nested_write(target) {
            Some(check) => self.builder.block(syntax, vec![check, assignment]),
            None => assignment,
        }
    }

    /// In `table[x].y = z`, an `x` of `__proto__` writes to every object.
    fn nested_write(&mut self, target: Syntax) -> Option<NodeId> {
        let key = (target.child_by_field_name("object")?).child_by_field_name("index")?;
        if !self.is_path(key) {
            return None;
        }
        let key = self.lower(key);
        Some(self.builder.call_global(target, "<nested-write>", &[key]))
    }

    /// Whether it is a name or a short chain of fields, which can be lowered twice.
    pub(super) fn is_path(&self, syntax: Syntax) -> bool {
        let chain = std::iter::successors(Some(syntax), |it| {
            (it.kind() == "member_expression").then(|| it.child_by_field_name("object"))?
        });
        (chain.take(5)).any(|it| matches!(it.kind(), "identifier" | "this"))
    }

    /// Assigns to a name, a member or a pattern. The result has the value assigned.
    pub(super) fn assign_to(
        &mut self,
        target: Syntax,
        value: NodeId,
        how: DeclarationScope,
    ) -> NodeId {
        self.nested(target, |this| match target.kind() {
            "identifier" | "shorthand_property_identifier_pattern" => {
                let name = this.builder.text(target);
                this.declare(name, how);
                if how == DeclarationScope::Nothing {
                    this.assigned.push(name);
                }
                let variable = this.builder.name(target, name);
                this.builder.assign(target, variable, value)
            }
            "assignment_pattern" | "object_assignment_pattern" => {
                let value = this.with_default(target.child_by_field_name("right"), value);
                this.assign_to_optional(target.child_by_field_name("left"), value, how)
            }
            "rest_pattern" => this.assign_to_optional(first_child(target), value, how),
            "object_pattern" | "array_pattern" => this.destructure(target, value, how),
            _ => {
                let place = this.lower(target);
                this.builder.assign(target, place, value)
            }
        })
    }

    fn assign_to_optional(
        &mut self,
        to: Option<Syntax>,
        value: NodeId,
        how: DeclarationScope,
    ) -> NodeId {
        to.map_or(value, |target| self.assign_to(target, value, how))
    }

    /// Applies a pattern's default. A plain literal is dropped, since it adds no data.
    pub(super) fn with_default(&mut self, default: Option<Syntax>, value: NodeId) -> NodeId {
        match default.filter(|it| !is_plain_literal(*it)) {
            Some(default) => {
                let operands = [value, self.lower(default)].into();
                (self.builder).add(default, Op::Binary(Operator::Or, operands))
            }
            None => value,
        }
    }

    fn destructure(&mut self, pattern: Syntax, value: NodeId, how: DeclarationScope) -> NodeId {
        let (hold, held) = self.builder.temporary(pattern, value);
        let (mut steps, mut position) = (vec![hold], 0);
        for part in pattern.children(&mut pattern.walk()) {
            position += i64::from(part.kind() == ",");
            if !part.is_named() || part.is_extra() {
                continue;
            }
            let whole = self.builder.name(part, &held);
            let (target, piece) = match (pattern.kind(), part.kind()) {
                ("array_pattern", "rest_pattern") => {
                    let missing = self.builder.add(part, Op::Null);
                    let slice = Op::Slice(Box::new([whole, missing, missing, missing]));
                    (Some(part), self.builder.add(part, slice))
                }
                ("array_pattern", _) => {
                    let index = self.builder.add(part, Op::Integer(position));
                    (Some(part), self.builder.add(part, Op::Index(whole, index)))
                }
                (_, "rest_pattern") => (Some(part), whole),
                (_, kind) => {
                    let (key, target) = match kind {
                        "pair_pattern" => (
                            part.child_by_field_name("key"),
                            part.child_by_field_name("value"),
                        ),
                        _ => (part.child_by_field_name("left"), Some(part)),
                    };
                    let key = self.key(key.unwrap_or(part));
                    (target, self.builder.add(part, Op::Index(whole, key)))
                }
            };
            steps.push(self.assign_to_optional(target, piece, how));
        }
        steps.push(self.builder.name(pattern, &held));
        self.builder.block(pattern, steps)
    }

    /// The names that a declaration introduces.
    pub(super) fn declared_names(&self, declaration: Syntax) -> Vec<&'a str> {
        let (mut names, mut pending) = (Vec::new(), vec![declaration]);
        while let Some(part) = pending.pop() {
            let field = match part.kind() {
                "identifier" | "type_identifier" | "shorthand_property_identifier_pattern" => {
                    names.push(self.builder.text(part));
                    continue;
                }
                "lexical_declaration"
                | "variable_declaration"
                | "object_pattern"
                | "array_pattern"
                | "rest_pattern" => {
                    pending.extend(children(part).into_iter().rev());
                    continue;
                }
                "function_signature" => continue,
                "pair_pattern" => "value",
                "assignment_pattern" | "object_assignment_pattern" => "left",
                _ => "name",
            };
            pending.extend(part.child_by_field_name(field));
        }
        names
    }
}

/// Whether an expression is a literal that contains no variables or calls.
pub fn is_plain_literal(value: Syntax) -> bool {
    match value.kind() {
        "object" | "array" => value.named_child_count() == 0,
        kind => matches!(kind, "number" | "string" | "null" | "undefined"),
    }
}
