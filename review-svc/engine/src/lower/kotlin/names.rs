//! Kotlin: a file's declarations and imports, and what a name with no receiver means.

use tree_sitter::Node as Syntax;

use super::jvm_names::is_capitalised;
use super::properties::with_accessors;
use super::state::{Kotlin, Receiver};
use crate::ir::{FunctionId, Lookup, NodeId, Op};
use crate::lower::builder::RECEIVER;
use crate::lower::java::accessors::accessor;
use crate::lower::java::imports;
use crate::lower::walk::{Lowering, child_of_kind, children};

/// The functions of the package `kotlin` that rules describe.
const STANDARD_FUNCTIONS: [&str; 9] = [
    "require",
    "requireNotNull",
    "check",
    "checkNotNull",
    "error",
    "print",
    "println",
    "readLine",
    "readln",
];

impl<'a> Kotlin<'a> {
    pub(super) fn file(&mut self, root: Syntax) -> Vec<NodeId> {
        let parts = children(root);
        for part in &parts {
            match part.kind() {
                "function_declaration" => drop(self.free_functions.insert(self.name_in(*part))),
                "property_declaration" if part.child_by_field_name("receiver").is_none() => {
                    self.builder.declare(self.property_name(*part));
                }
                _ => {}
            }
        }
        let mut statements = Vec::new();
        for (part, getter) in with_accessors(&parts) {
            match part.kind() {
                "package_header" => self.builder.file.module = self.words(part).join("/"),
                "import_list" => {
                    statements.extend(children(part).into_iter().map(|it| self.import(it)));
                }
                "property_declaration" => statements.push(self.top_level_property(part, getter)),
                _ => statements.push(self.lower(part)),
            }
        }
        statements.push(self.facade(root));
        statements
    }

    /// Java finds the top-level functions of `Text.kt` in a class named `TextKt`.
    fn facade(&mut self, root: Syntax) -> NodeId {
        let (path, key) = (&self.builder.file.path, self.builder.file.module.clone());
        let stem = path.rsplit('/').next().and_then(|it| it.split('.').next());
        let name = accessor("", stem.unwrap_or_default()) + "Kt";
        let package = self.builder.import(root, &key, &key, Lookup::Exact);
        // Wrapped in a block, it counts as a declaration that other files see, and not as an
        // import.
        let bound = self.builder.bind(root, &name, package);
        self.builder.add(root, Op::Block([bound].into()))
    }

    fn words(&self, header: Syntax) -> Vec<&'a str> {
        let words = child_of_kind(header, "identifier").map(children);
        words.iter().flatten().map(|it| self.word(*it)).collect()
    }

    fn import(&mut self, header: Syntax) -> NodeId {
        let words = self.words(header);
        let Some((&name, package)) = words.split_last() else {
            return self.other(header);
        };
        let alias = child_of_kind(header, "import_alias").map(|it| self.name_in(it));
        if child_of_kind(header, "wildcard_import").is_some() {
            self.open_package(header, &words);
            return self.builder.nothing(header);
        } else if alias.is_none() && !words.iter().any(|it| is_capitalised(it)) {
            // It may be an extension, which is looked for when a method is called.
            self.open_package(header, package);
            self.free_functions.insert(name);
        }
        let value = imports::member(&mut self.builder, header, &words);
        self.builder.bind(header, alias.unwrap_or(name), value)
    }

    fn open_package(&mut self, at: Syntax, words: &[&str]) {
        if self.opened_packages.insert(words.join("/")) {
            imports::wildcard(&mut self.builder, at, words);
        }
    }

    pub(super) fn word(&self, identifier: Syntax) -> &'a str {
        self.builder.text(identifier).trim_matches('`')
    }

    /// The name that a declaration declares.
    pub(super) fn name_in(&self, declaration: Syntax) -> &'a str {
        let mut parts = children(declaration).into_iter();
        let name = parts.find(|it| matches!(it.kind(), "simple_identifier" | "type_identifier"));
        name.map_or("", |it| self.word(it))
    }

    /// The variable of the innermost receiver that is a value, unless a class is nearer.
    fn nearest_receiver(&self) -> Option<String> {
        let mut known = self.receivers.iter().rev();
        match known.find(|it| !matches!(it, Receiver::Block(_)))? {
            Receiver::Variable { name, .. } => Some(name.clone()),
            _ => None,
        }
    }

    /// The implicit receiver of a call or an assignment. It gets the member's span, by which the
    /// solver recognises it as implicit.
    pub(super) fn implicit_receiver(&mut self, at: Syntax) -> Option<NodeId> {
        match self.receivers.last()? {
            Receiver::Class { .. } => None,
            Receiver::Variable { name, .. } => Some(self.builder.name(at, name)),
            Receiver::Block(call) => Some(self.builder.global(at, &format!("<block>.{call}"))),
        }
    }

    pub(super) fn this(&mut self, syntax: Syntax) -> NodeId {
        let wanted = self.name_in(syntax);
        let labelled = |receiver: &Receiver| match receiver {
            Receiver::Variable { name, label } if *label == wanted => Some(name.clone()),
            _ => None,
        };
        let name = match wanted {
            "" => self.nearest_receiver(),
            _ => self.receivers.iter().rev().find_map(labelled),
        };
        self.builder
            .name(syntax, name.as_deref().unwrap_or(RECEIVER))
    }

    /// Whether a plain `this` is an object of the class that is being lowered.
    pub(super) fn is_own_object(&self, syntax: Syntax) -> bool {
        self.builder.text(syntax) == RECEIVER && self.nearest_receiver().is_none()
    }

    pub(super) fn read_name(&mut self, at: Syntax) -> NodeId {
        let name = self.word(at);
        let is_known = is_capitalised(name) || self.is_variable(name);
        match self.nearest_receiver().filter(|_| !is_known) {
            Some(receiver) => {
                let receiver = self.builder.name(at, &receiver);
                self.read_property(at, at, receiver, name)
            }
            None => self.builder.name(at, name),
        }
    }

    /// Whether the name is that of a variable, or of a property that the file declares.
    pub(super) fn is_variable(&self, name: &str) -> bool {
        let found = self.builder.find(name);
        found.is_some_and(|it| it.0 != FunctionId(0) || !self.free_functions.contains(name))
    }

    pub(super) fn is_member_extension(&self, name: &str) -> bool {
        let mut receivers = self.receivers.iter();
        receivers
            .any(|it| matches!(it, Receiver::Class { extensions, .. } if extensions.contains(name)))
    }

    fn is_method(&self, name: &str) -> bool {
        let mut receivers = self.receivers.iter();
        receivers.any(|it| matches!(it, Receiver::Class { methods, .. } if methods.contains(name)))
    }

    /// Whether the name can mean the standard library's function, because nothing in the file
    /// shadows it.
    pub(super) fn is_standard(&self, name: &str) -> bool {
        !self.is_method(name) && !self.is_variable(name)
    }

    /// The callee of a call with no receiver. A variable never shadows a method.
    pub(super) fn callee(&mut self, at: Syntax) -> NodeId {
        let name = self.word(at);
        if self.is_method(name) {
            return imports::unscoped_name(&mut self.builder, at, name);
        } else if is_capitalised(name) || self.is_variable(name) {
            return self.builder.name(at, name);
        } else if STANDARD_FUNCTIONS.contains(&name) && !self.free_functions.contains(name) {
            return self.builder.global(at, &format!("kotlin.{name}"));
        }
        match self.implicit_receiver(at) {
            Some(receiver) => self.builder.field(at, receiver, name),
            None => self.builder.name(at, name),
        }
    }

    /// Runs `lower` with one more receiver, if one is given.
    pub(super) fn with_receiver<T>(
        &mut self,
        receiver: Option<Receiver<'a>>,
        lower: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let outer = self.receivers.len();
        self.receivers.extend(receiver);
        let lowered = lower(self);
        self.receivers.truncate(outer);
        lowered
    }
}
