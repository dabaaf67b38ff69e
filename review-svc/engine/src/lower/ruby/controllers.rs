//! Ruby: what Rails does around a controller's actions.
//!
//! An action starts with calls of its filters, and ends by rendering its view and its layout. The
//! filters that a class inherits are in the method [`FILTERS`] of its base.

use tree_sitter::Node as Syntax;

use super::calls::{keyword, symbol};
use super::state::{Controller, Filter, Ruby};
use crate::ir::{FunctionKind, NodeId, Op};
use crate::lower::builder::RECEIVER;
use crate::lower::switches::field_contents;
use crate::lower::walk::{children, first_child};

const FILTERS: &str = "<filters>";

/// Each action calls each filter, so a class with more than this many is not lowered in full.
const MAXIMUM_FILTERS: usize = 200;

/// How many statements around a response are looked at to see whether it ends its method.
const MAXIMUM_NESTING: usize = 12;

impl<'a> Ruby<'a> {
    /// Reads a controller's actions, filters and layout from its members.
    pub(super) fn controller(&mut self, name: &str, members: &[Syntax]) -> Controller<'a> {
        let mut controller = Controller {
            views: views_folder(name, &self.builder.file.path),
            layout: name.ends_with("Controller").then_some("application"),
            ..Controller::default()
        };
        let mut is_public = true;
        for &member in members {
            let written = field_contents(member, "arguments");
            match (member.kind(), self.builder.field_text(member, "method")) {
                ("identifier", _) => match self.builder.text(member) {
                    "private" | "protected" => is_public = false,
                    word => is_public |= word == "public",
                },
                ("method", _) if is_public && controller.views.is_some() => {
                    let action = self.builder.field_text(member, "name");
                    let is_called = member.child_by_field_name("parameters").is_some()
                        && name.ends_with("Controller");
                    if !is_called && !action.ends_with(['?', '!', '=']) {
                        controller.actions.insert(action);
                    }
                }
                ("call", "layout") => {
                    let named = written.first().filter(|it| it.kind() == "string");
                    controller.layout = named.and_then(|it| symbol(&self.builder, *it));
                }
                ("call", word) if is_filter_declaration(word) => {
                    controller.filters.extend(self.filters(member, &written));
                }
                _ => {}
            }
        }
        if controller.filters.len() > MAXIMUM_FILTERS {
            let reason = || format!("a class has more than {MAXIMUM_FILTERS} filters");
            self.builder.file.incomplete.get_or_insert_with(reason);
            controller.filters.truncate(MAXIMUM_FILTERS);
        }
        controller
    }

    fn filters(&self, declaration: Syntax, written: &[Syntax]) -> Vec<Filter<'a>> {
        let listed = |name| {
            let value = keyword(&self.builder, written, name)?;
            let items = match value.kind() {
                "array" | "symbol_array" | "string_array" => children(value),
                _ => vec![value],
            };
            let names = items.into_iter().map(|it| symbol(&self.builder, it));
            names.collect::<Option<Vec<_>>>()
        };
        let has = |name| keyword(&self.builder, written, name).is_some();
        let (only, except) = (listed("only"), listed("except"));
        let is_unread = (has("only") && only.is_none()) || (has("except") && except.is_none());
        let filter = Filter {
            method: String::new(),
            is_conditional: is_unread || has("if") || has("unless"),
            only,
            except: except.unwrap_or_default(),
        };
        let named = written.iter().filter_map(|it| symbol(&self.builder, *it));
        let inline = filter_block(declaration).map(|it| block_name(it.1));
        let methods = named.map(str::to_owned).chain(inline);
        let filters = methods.take(MAXIMUM_FILTERS + 1).map(|method| Filter {
            method,
            ..filter.clone()
        });
        filters.collect()
    }

    /// `before_action { ... }` defines a method. Returns whether the call was that.
    pub(super) fn inline_filter(&mut self, call: Syntax, name: &str) -> bool {
        let block = filter_block(call).filter(|_| is_filter_declaration(name));
        block.is_some_and(|(head, block)| {
            self.block_method(head, block, &block_name(block));
            true
        })
    }

    /// Defines [`FILTERS`], for the subclasses of the open class.
    pub(super) fn define_filters(&mut self, class: Syntax) {
        if !self.class.controller.filters.is_empty() {
            let at = first_child(class).unwrap_or(class);
            (self.builder).begin_function(at, FunctionKind::Function, FILTERS);
            self.builder.receiver(at);
            let steps = self.run_filters(at, None);
            let body = self.builder.block(at, steps);
            self.builder.end_function(at, Some(body));
        }
    }

    /// Calls the filters for `action`. If that is `None`, a filter with `only` or `except` may or
    /// may not run.
    fn run_filters(&mut self, at: Syntax, action: Option<&str>) -> Vec<NodeId> {
        let receiver = self.builder.name(at, RECEIVER);
        let base = self.builder.add(at, Op::Super(receiver));
        let inherited = self.builder.field(at, base, FILTERS);
        let mut steps = vec![self.builder.call(at, inherited, &[])];
        for filter in &self.class.controller.filters {
            let is_meant = action.map(|action| {
                filter.only.as_ref().is_none_or(|it| it.contains(&action))
                    && !filter.except.contains(&action)
            });
            let is_general = filter.only.is_none() && filter.except.is_empty();
            if is_meant != Some(false) {
                let receiver = self.builder.name(at, RECEIVER);
                let method = self.builder.field(at, receiver, &filter.method);
                let call = self.builder.call(at, method, &[]);
                let is_certain = !filter.is_conditional && (is_general || is_meant.is_some());
                steps.push(match is_certain {
                    true => call,
                    false => self.builder.maybe_run(at, call),
                });
            }
        }
        steps
    }

    /// The body of the open method, with what the framework adds to it.
    pub(super) fn with_framework_steps(&mut self, method: Syntax, body: NodeId) -> NodeId {
        let (controller, name) = (&self.class.controller, self.method.name);
        let at = method.child_by_field_name("name").unwrap_or(method);
        let path = &self.builder.file.path;
        let is_action = controller.actions.contains(name) && !controller.has_filter(name);
        let (mut steps, views) = match &controller.views {
            Some(folder) if is_action => {
                let layout = controller.layout.map(|it| format!("layouts/{it}"));
                let views = vec![Some(format!("views/{folder}/{name}")), layout];
                (self.run_filters(at, Some(name)), views)
            }
            // A view component's template lies beside its class.
            _ if name == "initialize" && path.contains("components/") => {
                (Vec::new(), vec![Some(path.clone())])
            }
            _ => return body,
        };
        let (hold, held) = self.builder.temporary(at, body);
        steps.push(hold);
        for view in views.into_iter().flatten() {
            let view = self.builder.string(at, &view);
            steps.push(self.builder.call_global(at, "<render>", &[view]));
        }
        steps.push(self.builder.name(at, &held));
        self.builder.block(at, steps)
    }

    /// Whether the call is a filter's last statement and sends a response, which stops the action
    /// from running.
    pub(super) fn halts(&self, call: Syntax) -> bool {
        self.method.is_filter && self.is_response(call) && ends_method(call)
    }

    pub(super) fn is_response(&self, mut call: Syntax) -> bool {
        if call.kind() == "parenthesized_statements" {
            call = first_child(call).unwrap_or(call);
        }
        let name = match call.kind() {
            "identifier" => self.builder.text(call),
            _ if call.child_by_field_name("receiver").is_some() => "",
            _ => self.builder.field_text(call, "method"),
        };
        let name = name.trim_end_matches('!');
        let ends = ["not_found", "_denied", "forbidden", "bad_request"];
        matches!(name, "head" | "respond_to" | "send_file" | "send_data")
            || ["render", "redirect"].iter().any(|it| name.starts_with(it))
            || ends.iter().any(|it| name.ends_with(it))
    }
}

fn is_filter_declaration(name: &str) -> bool {
    let name = name.trim_start_matches("prepend_");
    matches!(
        name.trim_start_matches("append_"),
        "before_action" | "before_filter"
    )
}

/// The block or lambda that a declaration gives, and the node that holds its parameters.
fn filter_block(call: Syntax) -> Option<(Syntax, Syntax)> {
    let block = call.child_by_field_name("block").map(|it| (it, it));
    block.or_else(|| super::models::lambda(*field_contents(call, "arguments").first()?))
}

fn block_name(block: Syntax) -> String {
    format!("<filter{}>", block.start_position().row)
}

/// `admin/users` for `Admin::UsersController`. A base class has no views of its own.
fn views_folder(class: &str, path: &str) -> Option<String> {
    let own = class.rsplit("::").next().unwrap_or(class);
    let is_base = own.starts_with("Application") || own.starts_with("Base");
    let has_views = !is_base && (own.ends_with("Controller") || own.ends_with("Mailer"));
    let mut roots = ["controllers/", "mailers/"].into_iter();
    let inside = roots.find_map(|it| path.rsplit_once(it));
    let file = inside.or(path.rsplit_once('/')).map_or(path, |it| it.1);
    let folder = file.trim_end_matches(".rb").trim_end_matches("_controller");
    has_views.then(|| folder.to_owned())
}

/// Whether nothing but a `return` follows the expression in its method.
fn ends_method(mut part: Syntax) -> bool {
    for _ in 0..MAXIMUM_NESTING {
        let Some(parent) = part.parent() else {
            return false;
        };
        let mut later =
            std::iter::successors(part.next_named_sibling(), Syntax::next_named_sibling);
        match (parent.kind(), later.find(|it| !it.is_extra())) {
            ("return" | "method" | "block" | "do_block", _) => return true,
            ("if" | "unless" | "elsif" | "if_modifier" | "unless_modifier" | "case", _) => {}
            (_, Some(next)) if next.kind() == "return" => return true,
            (_, Some(next)) if !matches!(next.kind(), "rescue" | "ensure") => return false,
            _ => {}
        }
        part = parent;
    }
    false
}
