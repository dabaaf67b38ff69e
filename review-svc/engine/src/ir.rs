//! The intermediate form that every language is lowered to.
//!
//! It is a tree of expressions in a flat arena, with structured control flow. Statements are
//! expressions whose value nobody uses. Modules and class bodies are functions too, so that one
//! mechanism gives them variables.

mod fixes;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub(crate) use self::fixes::{Candidate, Evidence, Flaw, PageOutput};
use crate::{Language, Span};

/// The field that holds a module's default export. Reading it from a module that has none gives
/// the module.
pub(crate) const DEFAULT_EXPORT: &str = "<default>";

/// The field that holds a call's status among several results, such as Go's `err` or `ok`. Reading
/// it from a library's result gives a condition on that result, and none of its data.
pub(crate) const STATUS: &str = "<status>";

/// The setting whose values are the paths of files that run when a package is installed.
pub(crate) const RUNS_AT_INSTALL: &str = "<runs at install>";

/// The first variable of a file that others can include, as in PHP. It holds the variables that the
/// two files share.
pub(crate) const INCLUDED: &str = "<included>";

/// One file in the intermediate form. It depends on the file's path and text and on the rule
/// set, and on nothing else.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct LoweredFile {
    pub path: String,
    /// Why part of the file was not lowered. Such a file must not count as a pass.
    pub incomplete: Option<String>,
    /// `None` for a file with no code, such as a `.properties` file.
    pub(crate) language: Option<Language>,
    /// The `/`-separated key that imports find this file by. Files with one key share their
    /// top-level names, as the files of a Java or Go package do.
    pub(crate) module: String,
    /// For a manifest such as `go.mod`: the prefix that imports use for `module` and everything
    /// below it.
    pub(crate) imported_as: Option<String>,
    /// Whether this file makes its directory a package, whose files are then not importable by
    /// their bare names.
    pub(crate) marks_package: bool,
    /// The top-level variable that importers receive. Without one they see all top-level names.
    pub(crate) exports: Option<Slot>,
    /// Every [`Op::Import`].
    pub(crate) imports: Vec<Import>,
    /// Expressions whose members are visible without qualification: `from os import *`.
    pub(crate) wildcard_imports: Vec<NodeId>,
    /// Whether a method sees its class's members without naming the receiver.
    pub(crate) implicit_receiver: bool,
    /// Whether a loop over a map yields its keys, and not its values.
    pub(crate) iterates_keys: bool,
    pub(crate) nodes: Vec<Node>,
    /// The first is the file's top level.
    pub(crate) functions: Vec<Function>,
    pub(crate) identifiers: Vec<Arc<str>>,
    /// Configuration that code reads by key.
    pub(crate) settings: Vec<(Arc<str>, Arc<str>)>,
    /// Findings that need no data flow: a rule's id and where it matched.
    pub(crate) matches: Vec<(String, Span)>,
    /// Repairs for findings that the file may turn out to have, the preferred first.
    pub(crate) fixes: Vec<Candidate>,
    /// For a template: the function that rendering it calls, with a receiver and a context.
    /// Renderers find it by the end of `module`, or of `path` if that is empty.
    pub(crate) template: Option<FunctionId>,
    /// Further units of the same file, each with its own language: a page's scripts, or the same
    /// template for another host language.
    pub embedded: Vec<LoweredFile>,
    /// The grammar's kind id of each node that has no lowering of its own. Only measurements read
    /// it.
    #[serde(skip)]
    pub unknown_kinds: Vec<u16>,
}

macro_rules! index {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize)]
        pub(crate) struct $name(pub u32);

        impl $name {
            /// Saturates at `u32::MAX`, which no file of less than 4 GiB reaches in practice.
            pub fn new(index: usize) -> Self {
                Self(u32::try_from(index).unwrap_or(u32::MAX))
            }

            pub fn index(self) -> usize {
                self.0 as usize
            }
        }
    };
}
pub(crate) use index;

index!(
    /// An index into [`LoweredFile::nodes`].
    NodeId
);
index!(
    /// An index into [`LoweredFile::functions`].
    FunctionId
);
index!(
    /// An index into [`LoweredFile::identifiers`].
    Identifier
);
index!(
    /// An index into [`Function::variables`].
    Slot
);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Node {
    pub op: Op,
    pub span: Span,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Op {
    Null,
    Bool(bool),
    Integer(i64),
    Text(Arc<str>),
    /// A byte string that is not UTF-8.
    Bytes(Arc<[u8]>),
    /// A constant whose value does not matter, or a statement that does nothing.
    Nothing,
    /// Any other construct. Its value derives from its parts.
    Other(Box<[NodeId]>),

    /// A variable of the current function.
    Local(Slot),
    /// A variable of an enclosing function or of the top level.
    Outer(FunctionId, Slot),
    /// A member of an enclosing class, named without its receiver.
    Member(FunctionId, Identifier),
    /// A name that the file does not declare: a built-in, or one from a sibling file.
    Free(Identifier),
    /// A library's dotted name, which no declaration in the file can shadow. Lowerings also use it
    /// to present syntax to the rules as a call, such as `<has-key>(table, key)`.
    Global(Identifier),
    Import(Import),
    /// The receiver, seen as an instance of its class's base.
    Super(NodeId),

    Field(NodeId, Identifier),
    Index(NodeId, NodeId),
    /// The sliced value, then start, end and step; a missing one is `Null`.
    Slice(Box<[NodeId; 4]>),
    /// Any one element of a collection.
    Element(NodeId),
    Call(NodeId, Box<[Argument]>),
    /// A cast: the value, then the type.
    Typed(NodeId, NodeId),
    /// A function or a class, as a value.
    Define(FunctionId),

    /// A string built from parts.
    Template(Box<[NodeId]>),
    /// Two or more operands, folded from the left.
    Binary(Operator, Box<[NodeId]>),
    Not(NodeId),
    /// A value that is tested by Ruby's rule: only null and `false` are false.
    Condition(NodeId),
    /// Elements are positional or spread.
    List(Box<[Argument]>),
    /// Keys and values. An entry with no key spreads its value.
    Map(Box<[(Option<NodeId>, NodeId)]>),

    /// Target, then value. A `List` or `Map` target destructures.
    Assign(NodeId, NodeId),
    /// Its value is that of its last node.
    Block(Box<[NodeId]>),
    /// Condition, then the two branches. Its value is that of the branch taken.
    If(NodeId, NodeId, NodeId),
    /// Condition, body, and the step that `Continue` leads to.
    Loop(NodeId, NodeId, NodeId),
    Switch(Box<Switch>),
    Try(Box<Try>),
    Return(NodeId),
    /// Adds an element to what the function returns, and goes on.
    Yield(NodeId),
    Throw(NodeId),
    Break,
    Continue,

    /// An expression that a rule's code pattern matched.
    Marked(Mark, NodeId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Operator {
    /// Addition or concatenation, as the operands decide.
    Add,
    Subtract,
    Multiply,
    /// Division, or joining paths.
    Divide,
    /// Remainder, or `printf`-style formatting.
    Remainder,
    Xor,
    /// `&`, of bits or of collections.
    Intersect,
    /// Any other operator whose result derives from its operands.
    Other,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    /// The item, then the collection.
    In,
    /// A test that does not make the data safe, such as `instanceof`.
    Test,
    And,
    Or,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Argument {
    pub passing: Passing,
    pub value: NodeId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Passing {
    Position,
    Keyword(Identifier),
    Spread,
    SpreadKeywords,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Import {
    /// The name that rules know the module by; `.` and `/` both separate its parts.
    pub name: Identifier,
    /// Compared with [`LoweredFile::module`] as `lookup` says.
    pub key: Identifier,
    pub lookup: Lookup,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Lookup {
    /// Never a file of the project.
    External,
    /// The module with exactly this key.
    Exact,
    /// The nearest module whose key ends with this one, for when the source root is unknown.
    /// `app/db` finds `src/app/db`.
    UnderAnyRoot,
    /// The module whose key is the longest suffix of this one, for imports that start with the
    /// project's name. `example.com/shop/db` finds `db`.
    AfterAnyPrefix,
    /// The module that a manifest's alias points to, in its directory or in `src` there. Without an
    /// alias, a key of several parts is looked up as `UnderAnyRoot`.
    Aliased,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Try {
    pub body: NodeId,
    pub handlers: Vec<NodeId>,
    pub always: NodeId,
}

impl Op {
    pub fn try_catch(body: NodeId, handlers: Vec<NodeId>, always: NodeId) -> Self {
        Self::Try(Box::new(Try {
            body,
            handlers,
            always,
        }))
    }
}

// Nodes are most of the memory that a large project needs.
const _: () = assert!(size_of::<Node>() <= 32);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Switch {
    pub subject: NodeId,
    pub cases: Vec<Case>,
    /// Whether a case runs on into the next. `Break` leaves only such a switch.
    pub falls_through: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Case {
    /// Compared with the subject. The default case has none.
    pub labels: Vec<NodeId>,
    pub body: NodeId,
}

/// An index into the rule model's sources, sinks or sanitisers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Mark {
    Source(usize),
    Sink(usize),
    Sanitizer(usize),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Function {
    pub kind: FunctionKind,
    /// Empty for an anonymous function.
    pub name: Identifier,
    pub span: Span,
    /// A function whose parent is a class is one of its methods.
    pub parent: Option<FunctionId>,
    /// For a method that is written outside its class: the name of that class, in this module.
    pub method_of: Option<Identifier>,
    /// For a partial class: the qualified name that all its parts share.
    pub part_of: Option<Identifier>,
    /// Whether it is an extension method, which can be called as a method of its first argument.
    pub extends: bool,
    /// For an interface: whether every class that has its methods implements it, as in Go.
    pub structural: bool,
    /// Whether the first parameter is the receiver.
    pub has_receiver: bool,
    /// Whether only this project can call it, so that every argument it gets is known.
    pub private: bool,
    pub parameters: Vec<Parameter>,
    /// The declared type of its result, lowered inside the function as a variable's is.
    pub returns: Option<NodeId>,
    /// Where it has several results, the declared type of the first.
    pub first_result: Option<NodeId>,
    /// Decorators and annotations; for a class, its bases.
    pub decorators: Vec<NodeId>,
    pub variables: Vec<Variable>,
    /// The receiver's fields that it assigns.
    pub stored_fields: Vec<Identifier>,
    /// `None` for an abstract method.
    pub body: Option<NodeId>,
    /// How many nodes it has, with those of the functions inside it.
    pub size: u32,
}

impl Function {
    /// Whether it is a module's or a class's body, whose variables outlive it.
    pub fn is_namespace(&self) -> bool {
        matches!(self.kind, FunctionKind::TopLevel | FunctionKind::Class)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum FunctionKind {
    #[default]
    TopLevel,
    Class,
    Function,
    Constructor,
    /// A method that is called by reading it as a field.
    Getter,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Parameter {
    pub slot: Slot,
    pub span: Span,
    pub collects: Collects,
    /// What it holds when no argument is given. It is lowered inside the function.
    pub default: Option<NodeId>,
    pub annotations: Vec<NodeId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Collects {
    One,
    Positions,
    Keywords,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Variable {
    pub name: Identifier,
    pub declared_type: Option<NodeId>,
    /// A field that nothing can assign again or override.
    pub fixed: bool,
    /// How many places assign it, up to 255.
    pub assignments: u8,
    /// Whether an inner function reads or assigns it.
    pub captured: bool,
    pub assigned_by_inner: bool,
    /// A field that all the objects of its class share.
    pub is_static: bool,
    /// Its only value, if that is a function, a class or an import: something that can be found
    /// without running the code around it.
    pub definition: Option<NodeId>,
}

impl LoweredFile {
    /// The path by which a render call finds this template.
    pub(crate) fn template_path(&self) -> &str {
        if self.module.is_empty() {
            &self.path
        } else {
            &self.module
        }
    }

    /// Whether other files can include it.
    pub(crate) fn is_script(&self) -> bool {
        let first = self.functions.first().and_then(|it| it.variables.first());
        first.is_some_and(|it| self.identifier(it.name) == INCLUDED)
    }

    pub(crate) fn node(&self, id: NodeId) -> &Node {
        &self.nodes[id.index()]
    }

    pub(crate) fn identifier(&self, id: Identifier) -> &str {
        &self.identifiers[id.index()]
    }
}

impl Argument {
    pub fn positional(value: NodeId) -> Self {
        Self {
            passing: Passing::Position,
            value,
        }
    }
}
