//! PHP: the entry point and statements.
//!
//! All files share one module, in which a class or a function has its qualified name as one word:
//! `App\Models\User`. Functions are in lower case, and variables and properties keep their `$`.
//! Syntax that rules speak of is presented to them as a call:
//!
//! | Syntax | Call |
//! |---|---|
//! | `echo $x`, `print $x`, `<?= $x ?>` | `echo($x)` |
//! | `require $x` and its like | `include($x)`, and `<include>($x)` for the variables that the two files share |
//! | `echo $x`, after a header that says the response is no page | `<data-output>($x)` |
//! | `return $x` outside any function | `<settings>($x)` |
//! | `return $x` in a method that a router calls | `<response>($x)` |
//! | `$html = "<b>$x</b>"` | `<markup>("<b>$x</b>")` |
//! | `$global[$key] = $x` | `shared-array($x)` |
//! | `` `ls $x` `` | `shell_exec("ls $x")` |
//! | `(int) $x`, a parameter of type `int` | `intval($x)` |
//! | `$f($x)`, `new $f` | `<dynamic>($f)` |
//! | `printf($format, $x)` | `echo(sprintf($format, $x))` |
//! | `filter_var($x, FILTER_VALIDATE_INT)` and its like | `<validated>($x)` |
//! | `$list[] = $x` | `array_push($list, $x)` |
//! | `isset($table[$x])`, `array_key_exists($x, $table)` | `<has-key>($table, $x)` |
//! | `in_array($x, $list)` | `<has-key>($list, $x)` |
//! | `$_GET['id'] = (int) $x` | `<made-numeric>($_GET['id'])` |
//! | `$request->validate(['id' => 'integer'])` | `<made-numeric>($request->input('id'))` |
//! | A field with a validation rule of the project's own | `<tested>($request->input('url'))` |
//!
//! A parameter that a router fills has the annotation `<route-part>`.

mod calls;
mod definitions;
mod expressions;
mod requests;
mod scripts;
mod state;
mod types;

use rustc_hash::FxHashMap;
use tree_sitter::Node as Syntax;

use self::state::{Body, Php};
use super::builder::Builder;
use super::html::HtmlTracker;
use super::switches;
use super::walk::{Lowering, children, field_children, first_child};
use crate::LoweredFile;
use crate::ir::{INCLUDED, NodeId, Op};

pub fn lower(mut builder: Builder, root: Syntax) -> LoweredFile {
    builder.file.module.clear();
    builder.declare(INCLUDED);
    let calls = builder.text(root).split("$this->").skip(1);
    let mut php = Php {
        own_calls: calls.filter_map(|it| Some(it.split_once('(')?.0)).collect(),
        builder,
        namespace: "",
        imports: FxHashMap::default(),
        class: None,
        in_action: false,
        page: HtmlTracker::default(),
        page_read: 0,
        body: Body::default(),
        hoisted: Vec::new(),
    };
    php.note_functions(root);
    let statements = php.lower_children(root);
    php.hoisted.append(&mut php.body.prologue);
    php.hoisted.extend(statements);
    php.builder.finish(root, php.hoisted)
}

impl<'a> Lowering<'a> for Php<'a> {
    fn builder(&mut self) -> &mut Builder<'a> {
        &mut self.builder
    }

    fn lower_kind(&mut self, syntax: Syntax) -> NodeId {
        match syntax.kind() {
            "expression_statement" if self.follows_echo_tag(syntax) => self.echo(syntax),
            "compound_statement"
            | "colon_block"
            | "declaration_list"
            | "enum_declaration_list"
            | "expression_statement"
            | "declare_statement"
            | "unset_statement"
            | "function_static_declaration" => self.sequence(syntax),
            "echo_statement" | "print_intrinsic" => self.echo(syntax),
            "exit_statement" => {
                let message = self.lower_children(syntax);
                self.exit(syntax, &message)
            }
            "if_statement" => self.if_statement(syntax),
            "else_clause" | "finally_clause" | "catch_clause" => self.lower_field(syntax, "body"),
            "while_statement" => self.while_loop(syntax),
            "do_statement" => self.do_while_loop(syntax),
            "for_statement" => self.for_statement(syntax),
            "foreach_statement" => self.foreach(syntax),
            "switch_statement" => switches::falling_through(self, syntax),
            "try_statement" => self.try_clauses(syntax, "catch_clause"),
            "return_statement" => self.return_statement(syntax),
            "throw_expression" => self.unary(syntax, Op::Throw),
            "break_statement" => self.builder.add(syntax, Op::Break),
            "continue_statement" => self.builder.add(syntax, Op::Continue),
            "global_declaration" => {
                for variable in children(syntax) {
                    self.builder.declare_top_level(self.builder.text(variable));
                    self.share(variable);
                    self.body.globals.insert(self.builder.text(variable).into());
                }
                self.builder.nothing(syntax)
            }
            // A static variable keeps its value between calls, so its initial value is not a
            // constant.
            "static_variable_declaration" => {
                let value = self.lower_field(syntax, "value");
                let value = self.builder.non_constant(syntax, value);
                let name = self.builder.field_text(syntax, "name");
                self.builder.bind(syntax, name, value)
            }
            "namespace_definition" => {
                self.namespace = self.builder.field_text(syntax, "name");
                self.lower_field(syntax, "body")
            }
            "namespace_use_declaration" => self.import(syntax),
            "function_definition" => self.named_function(syntax),
            "method_declaration" => self.method(syntax),
            "class_declaration"
            | "interface_declaration"
            | "trait_declaration"
            | "enum_declaration" => self.named_class(syntax),
            "property_declaration" | "const_declaration" => self.members(syntax),
            "use_declaration" => {
                self.inherit(syntax);
                self.builder.nothing(syntax)
            }
            "text"
            | "text_interpolation"
            | "php_tag"
            | "empty_statement"
            | "enum_case"
            | "declare_directive"
            | "goto_statement"
            | "named_label_statement" => self.builder.nothing(syntax),
            kind => self.expression(syntax, kind),
        }
    }
}

impl Php<'_> {
    /// Makes a name refer to the enclosing scope's variable, as `global` and `use` do.
    fn share(&mut self, variable: Syntax) {
        let name = self.builder.text(variable).trim_start_matches(['&', ' ']);
        let identifier = self.builder.identifier(name);
        self.builder.scopes.declare_outside(identifier);
    }

    fn if_statement(&mut self, syntax: Syntax) -> NodeId {
        let (mut arms, mut last) = (Vec::new(), self.builder.nothing(syntax));
        for clause in std::iter::once(syntax).chain(field_children(syntax, "alternative")) {
            match clause.child_by_field_name("condition") {
                Some(test) => arms.push((self.lower(test), self.lower_field(clause, "body"))),
                None => last = self.lower_field(clause, "body"),
            }
        }
        self.builder.if_chain(syntax, arms, last)
    }

    fn for_statement(&mut self, syntax: Syntax) -> NodeId {
        let [start, condition, step] =
            ["initialize", "condition", "update"].map(|it| self.lower_field(syntax, it));
        let body = field_children(syntax, "body").into_iter();
        let body = body.map(|it| self.lower(it)).collect();
        let body = self.builder.block(syntax, body);
        let repeat = self.builder.add(syntax, Op::Loop(condition, body, step));
        self.builder.block(syntax, vec![start, repeat])
    }

    fn foreach(&mut self, syntax: Syntax) -> NodeId {
        let collection = self.lower_first(syntax);
        let (hold, held) = self.builder.temporary(syntax, collection);
        let (mut named, mut steps) = (children(syntax).get(1).copied(), Vec::new());
        if let Some(pair) = named.filter(|it| it.kind() == "pair") {
            let key = self.lower_optional(pair, first_child(pair));
            let collection = self.builder.name(pair, &held);
            let keys = self.builder.call_global(pair, "array_keys", &[collection]);
            let any = self.builder.add(pair, Op::Element(keys));
            steps.push(self.builder.assign(pair, key, any));
            named = children(pair).pop();
        }
        let target = self.lower_optional(syntax, named);
        steps.push(self.lower_field(syntax, "body"));
        let body = self.builder.block(syntax, steps);
        let collection = self.builder.name(syntax, &held);
        let each = self.builder.for_each(syntax, target, collection, body);
        self.builder.block(syntax, vec![hold, each])
    }
}
