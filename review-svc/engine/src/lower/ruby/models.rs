//! Ruby: ActiveRecord's scopes and queries, and the partials that show records.

use tree_sitter::Node as Syntax;

use super::calls::{keyword, symbol};
use super::state::Ruby;
use crate::ir::{Argument, FunctionKind, NodeId, Op, Passing};
use crate::lower::switches::field_contents;
use crate::lower::walk::Lowering;

/// Methods that give records of the model that they are called on.
const QUERIES: [&str; 16] = [
    "find",
    "find_by",
    "find_by!",
    "find_or_create_by",
    "find_or_initialize_by",
    "create",
    "create!",
    "where",
    "order",
    "includes",
    "preload",
    "joins",
    "left_joins",
    "unscoped",
    "friendly",
    "all",
];

/// The types of the columns that hold no text.
const NUMBER_TYPES: [&str; 8] = [
    "integer", "bigint", "float", "decimal", "boolean", "date", "datetime", "uuid",
];

/// The longest chain of calls whose model is looked for.
const MAXIMUM_CHAIN: usize = 16;

impl Ruby<'_> {
    /// `scope :name, -> { ... }` and `define_method(:name) { ... }`. Returns whether the call was one.
    pub(super) fn named_block(&mut self, call: Syntax, name: &str, written: &[Syntax]) -> bool {
        let block = match (name, written) {
            ("scope", [_, body]) => lambda(*body),
            ("define_method", [_]) => call.child_by_field_name("block").map(|it| (it, it)),
            _ => None,
        };
        let defined = written.first().and_then(|it| symbol(&self.builder, *it));
        let (Some((head, block)), Some(defined)) = (block, defined) else {
            return false;
        };
        let method = self.block_method(head, block, defined);
        let class = self.nesting.last().cloned().filter(|_| name == "scope");
        if let Op::Define(id) = self.builder.file.node(method).op {
            let returns = class.map(|it| self.builder.name(call, &it));
            let function = &mut self.builder.file.functions[id.index()];
            (function.private, function.returns) = (false, returns);
        }
        true
    }

    /// Lowers `create_table` as a class that validates its columns of numbers and times.
    pub(super) fn table(&mut self, call: Syntax, written: &[Syntax]) {
        let name = written.first().and_then(|it| symbol(&self.builder, *it));
        let (Some(name), Some(block)) = (name, call.child_by_field_name("block")) else {
            return;
        };
        (self.builder).begin_function(call, FunctionKind::Class, name);
        let mut columns = Vec::new();
        for column in field_contents(block, "body") {
            let first = field_contents(column, "arguments").into_iter().next();
            if NUMBER_TYPES.contains(&self.builder.field_text(column, "method"))
                && let Some(name) = first.and_then(|it| symbol(&self.builder, it))
            {
                columns.push(self.builder.string(column, name));
            }
        }
        let body = (self.builder).call_global(call, "validates_numericality_of", &columns);
        self.builder.end_function(call, Some(body));
    }

    /// Gives the result of a query the type of its model, so that the model's methods are found.
    pub(super) fn with_model(&mut self, call: Syntax, result: NodeId) -> NodeId {
        let Some(model) = self.model_of(call) else {
            return result;
        };
        let model = self.constant(call, &model);
        self.builder.add(call, Op::Typed(result, model))
    }

    /// `Post` for `Post.where(...).first` and for `author.posts.find(...)`.
    fn model_of(&self, mut link: Syntax) -> Option<String> {
        let mut is_query = false;
        for _ in 0..MAXIMUM_CHAIN {
            let name = match link.kind() {
                "call" => self.builder.field_text(link, "method"),
                _ => self.builder.text(link),
            };
            match link.kind() {
                "constant" | "scope_resolution" => return is_query.then(|| name.to_owned()),
                "identifier" if name == "current_user" => return Some("User".to_owned()),
                "call" if QUERIES.contains(&name) || name.starts_with("find_by_") => {
                    // With a block, `find` is the search of any collection.
                    is_query = link.child_by_field_name("block").is_none();
                }
                "call" if matches!(name, "first" | "last" | "take" | "limit") => {}
                "call" if is_query => return singular(name).map(|it| capitalised(&it)),
                _ => return None,
            }
            link = link.child_by_field_name("receiver")?;
        }
        None
    }

    /// Adds the arguments of `render` that Rails infers: the variable that holds a partial's
    /// `object` or each item of its `collection`, and the partial's name in `render @posts`.
    pub(super) fn complete_partial(&mut self, written: &[Syntax], arguments: &mut Vec<Argument>) {
        let option = |name| keyword(&self.builder, written, name);
        let partial = option("partial").or(written.first().copied());
        let Some(partial) = partial else { return };
        let (collection, object, alias) = (option("collection"), option("object"), option("as"));
        let (name, shown, is_many) = match (symbol(&self.builder, partial), collection.or(object)) {
            (Some(path), Some(shown)) => {
                let name = alias.and_then(|it| symbol(&self.builder, it));
                let name = name.or(path.rsplit('/').next()).unwrap_or(path);
                (name.to_owned(), shown, collection.is_some())
            }
            (None, None) if partial.kind() == "instance_variable" => {
                let word = self.builder.text(partial).trim_start_matches('@');
                let one = singular(word);
                let name = one.as_deref().unwrap_or(word).to_owned();
                let path = self.builder.string(partial, &name);
                arguments.push(self.builder.keyword_argument("partial", path));
                (name, partial, one.is_some())
            }
            _ => return,
        };
        let given =
            ["collection", "object"].map(|it| Passing::Keyword(self.builder.identifier(it)));
        let lowered = arguments.iter().find(|it| given.contains(&it.passing));
        let lowered = lowered.map(|it| it.value);
        let Some(mut value) = lowered.or_else(|| (shown == partial).then(|| self.lower(shown)))
        else {
            return;
        };
        if is_many {
            value = self.builder.add(shown, Op::Element(value));
        }
        arguments.push(self.builder.keyword_argument(&name, value));
    }
}

/// The node that holds a lambda's parameters, and its block.
pub fn lambda(syntax: Syntax) -> Option<(Syntax, Syntax)> {
    match syntax.kind() {
        "lambda" => Some((syntax, syntax.child_by_field_name("body")?)),
        "call" if syntax.child_by_field_name("arguments").is_none() => {
            syntax.child_by_field_name("block").map(|it| (it, it))
        }
        _ => None,
    }
}

/// `None` for a word that is no regular plural.
fn singular(word: &str) -> Option<String> {
    if let Some(stem) = word.strip_suffix("ies") {
        return Some(format!("{stem}y"));
    }
    let takes_es = ["sses", "xes", "ches", "shes", "tuses"];
    match takes_es.iter().any(|it| word.ends_with(it)) {
        true => word.strip_suffix("es").map(str::to_owned),
        false => (word
            .strip_suffix('s')
            .filter(|it| !it.ends_with(['s', 'u'])))
        .map(str::to_owned),
    }
}

/// `BlogPost` for `blog_post`.
fn capitalised(name: &str) -> String {
    let words = name.split('_').flat_map(|word| {
        let mut letters = word.chars();
        let first = letters.next().map(|it| it.to_ascii_uppercase());
        first.into_iter().chain(letters)
    });
    words.collect()
}
