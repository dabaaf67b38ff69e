//! What the analysis knows about a value.

use std::rc::Rc;
use std::sync::Arc;

use super::guards::Tests;
use super::names::{Name, Symbol};
use super::program::{ModuleId, Routine};
use super::shape::Shape;
use super::taint::{self, Origin, Taint};

/// Stands in [`Constant::Partial`] for text that is not known.
pub const HOLE: char = '\u{fffc}';

const MAXIMUM_CHOICES: usize = 4;

/// Values are shared until changed, so a copy of a function's variables is cheap and most joins
/// end at comparing two pointers.
#[derive(Clone, Default)]
pub struct Value(Rc<Data>);

/// A value with no taint is some constant, even where `constant` cannot say which.
#[derive(Clone, Default)]
pub struct Data {
    pub constant: Constant,
    /// Code that was not followed may have changed the constant, so it decides no branch.
    pub soft: bool,
    /// As a field: it is assigned on some paths only.
    pub perhaps: bool,
    /// Where it came from, such as `sqlite3.connect()`.
    pub name: Name,
    /// A second name: its declared type, or its name on another path.
    pub also: Name,
    pub target: Target,
    /// Those of the value as a whole; its parts have theirs in `shape`.
    pub taints: Vec<Taint>,
    pub shape: Option<Rc<Shape>>,
    /// What its being true or false proves about other values.
    pub tests: Option<Rc<Tests>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Constant {
    #[default]
    Unknown,
    Null,
    Bool(bool),
    Integer(i64),
    Text(Arc<str>),
    Bytes(Arc<[u8]>),
    /// One of a few texts.
    Choice(Rc<[Arc<str>]>),
    /// A string that reads like this one, with a [`HOLE`] for each unknown part.
    Partial(Arc<str>),
}

/// The definition in the project that a value refers to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Target {
    #[default]
    None,
    Module(ModuleId),
    /// A member of a module that was still loading; it is looked up again when used.
    Member(ModuleId, Symbol),
    Function(Routine),
    Class(Routine),
    Instance(Routine),
    /// A method of a class, to be chosen among overloads and overrides when called.
    Method(Routine, Symbol),
}

impl std::ops::Deref for Value {
    type Target = Data;

    fn deref(&self) -> &Data {
        &self.0
    }
}

impl From<Data> for Value {
    fn from(data: Data) -> Self {
        Self(Rc::new(data))
    }
}

impl From<Constant> for Value {
    fn from(constant: Constant) -> Self {
        Data {
            constant,
            ..Data::default()
        }
        .into()
    }
}

impl From<Shape> for Value {
    fn from(shape: Shape) -> Self {
        Data {
            shape: Some(Rc::new(shape)),
            ..Data::default()
        }
        .into()
    }
}

impl Value {
    pub fn named(name: Name, target: Target) -> Self {
        Data {
            name,
            target,
            ..Data::default()
        }
        .into()
    }

    pub fn tainted(taints: Vec<Taint>) -> Self {
        Data {
            taints,
            ..Data::default()
        }
        .into()
    }

    pub fn edit(&mut self) -> &mut Data {
        Rc::make_mut(&mut self.0)
    }

    pub fn edit_shape(&mut self) -> &mut Shape {
        Rc::make_mut(self.edit().shape.get_or_insert_default())
    }

    pub fn is(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }

    pub fn softened(mut self) -> Self {
        if self.constant != Constant::Unknown && !self.soft {
            self.edit().soft = true;
        }
        self
    }

    pub fn perhaps(mut self, perhaps: bool) -> Self {
        if self.perhaps != perhaps {
            self.edit().perhaps = perhaps;
        }
        self
    }

    /// The constant, if it is certain.
    pub fn certain(&self) -> &Constant {
        if self.soft {
            &Constant::Unknown
        } else {
            &self.constant
        }
    }

    pub fn truth(&self) -> Option<bool> {
        match self.certain() {
            Constant::Null => Some(false),
            Constant::Bool(value) => Some(*value),
            // Languages disagree on whether "0" is true, and Ruby's 0 and "" are; its lowering
            // must not hand those to a branch.
            Constant::Integer(value) => Some(*value != 0),
            Constant::Text(text) if &**text != "0" => Some(!text.is_empty()),
            _ => None,
        }
    }

    pub fn text(&self) -> Option<&Arc<str>> {
        match &self.constant {
            Constant::Text(text) => Some(text),
            _ => None,
        }
    }

    /// Every text that it may be or read like.
    pub fn texts(&self) -> &[Arc<str>] {
        match &self.constant {
            Constant::Text(text) | Constant::Partial(text) => std::slice::from_ref(text),
            Constant::Choice(texts) => texts,
            _ => &[],
        }
    }

    pub fn is_tainted(&self) -> bool {
        !self.taints.is_empty() || self.shape.as_ref().is_some_and(|shape| shape.tainted)
    }

    /// How many values it is made of.
    pub fn weight(&self) -> usize {
        1 + self.shape.as_ref().map_or(0, |shape| shape.weight)
    }

    /// Its taints and those of all its parts. A part's taint is not exact for the whole.
    pub fn all_taints(&self) -> Vec<Taint> {
        let mut taints = self.taints.clone();
        self.add_parts_taints(&mut taints);
        taints
    }

    /// Adds its taints, and its parts', to those of a value computed from it.
    pub fn derive_into(&self, taints: &mut Vec<Taint>) {
        for taint in &self.taints {
            taint::insert(
                taints,
                Taint {
                    flags: taint.flags | taint::DERIVED,
                    ..*taint
                },
            );
        }
        self.add_parts_taints(taints);
    }

    fn add_parts_taints(&self, taints: &mut Vec<Taint>) {
        let of_parts = self.shape.as_ref().map_or(&[][..], |shape| shape.taints());
        if taints.is_empty() {
            return taints.extend_from_slice(of_parts);
        }
        of_parts.iter().for_each(|it| taint::insert(taints, *it));
    }

    pub fn each_taint(&self, visit: &mut impl FnMut(&Taint)) {
        self.taints.iter().for_each(&mut *visit);
        if let Some(shape) = self.shape.as_ref().filter(|shape| shape.tainted) {
            shape.parts().for_each(|part| part.each_taint(visit));
        }
    }

    pub fn any_taint(&self, test: &impl Fn(&Taint) -> bool) -> bool {
        let shape = self.shape.as_ref().filter(|shape| shape.tainted);
        self.taints.iter().any(test)
            || shape.is_some_and(|shape| shape.parts().any(|part| part.any_taint(test)))
    }

    /// Whether it holds data that a source or a caller supplies.
    pub fn is_followed(&self) -> bool {
        self.any_taint(&|taint| taint.origin != Origin::Unknown)
    }

    /// Changes its taints and those of all its parts.
    pub fn map_taints(mut self, change: &mut impl FnMut(&mut Taint)) -> Self {
        if !self.taints.is_empty() {
            self.edit().taints.iter_mut().for_each(&mut *change);
        }
        if let Some(shape) = self.shape.as_ref().filter(|shape| shape.tainted) {
            let shape = shape.map(&mut |part| part.clone().map_taints(change));
            self.edit().shape = Some(Rc::new(shape));
        }
        self
    }

    pub fn with_taints(mut self, taints: impl IntoIterator<Item = Taint>) -> Self {
        for taint in taints {
            taint::insert(&mut self.edit().taints, taint);
        }
        self
    }

    /// What is known of a value that is either this or `other`. If that is no more than is known
    /// of this one, the result [`Self::is`] this one, which is how loops find their end.
    pub fn join(&self, other: &Self) -> Self {
        if self.is(other) {
            return self.clone();
        }
        let (name, also) = self.joined_names(other);
        let mut joined = Data {
            constant: self.constant.join(&other.constant),
            soft: self.soft || other.soft,
            perhaps: self.perhaps || other.perhaps,
            name,
            also,
            target: match (self.target, other.target) {
                (Target::None, target) | (target, Target::None) => target,
                (Target::Instance(left), Target::Instance(right)) if left != right => Target::None,
                (target, _) => target,
            },
            taints: self.taints.clone(),
            shape: Shape::join(self, other),
            tests: Tests::join(self, other),
        };
        other
            .taints
            .iter()
            .for_each(|it| taint::insert(&mut joined.taints, *it));
        let unchanged = joined.constant == self.constant
            && (joined.soft == self.soft || self.constant == Constant::Unknown)
            && (joined.name, joined.target, joined.perhaps)
                == (self.name, self.target, self.perhaps)
            && joined.taints.len() == self.taints.len()
            && joined
                .taints
                .iter()
                .zip(&self.taints)
                .all(|(new, old)| new.is_like(old))
            && joined.shape.as_ref().map(Rc::as_ptr) == self.shape.as_ref().map(Rc::as_ptr)
            && joined.tests == self.tests
            && joined.also == self.also;
        if unchanged {
            self.clone()
        } else {
            joined.into()
        }
    }

    fn joined_names(&self, other: &Self) -> (Name, Name) {
        let all = [self.name, self.also, other.name, other.also];
        let mut names = all.into_iter().filter(|name| *name != Name::NONE);
        let first = names.next().unwrap_or_default();
        (first, names.find(|name| *name != first).unwrap_or_default())
    }
}

impl Constant {
    fn join(&self, other: &Self) -> Self {
        use Constant::{Choice, Null, Partial, Text, Unknown};
        let texts = |constant: &Self| match constant {
            Text(text) => vec![text.clone()],
            Choice(texts) => texts.to_vec(),
            _ => Vec::new(),
        };
        match (self, other) {
            _ if self == other => self.clone(),
            (Text(_) | Choice(_), Text(_) | Choice(_) | Null) | (Null, Text(_) | Choice(_)) => {
                let mut choices = texts(self);
                for text in texts(other) {
                    if !choices.contains(&text) && choices.len() < MAXIMUM_CHOICES {
                        choices.push(text);
                    }
                }
                Choice(choices.into())
            }
            // An unknown value may start with anything, so no known start may be kept.
            (Partial(text) | Text(text), Unknown) | (Unknown, Partial(text) | Text(text))
                if !text.starts_with(HOLE) =>
            {
                Partial(format!("{HOLE}{}", super::strings::abridge(text)).into())
            }
            (Partial(text), _) | (_, Partial(text)) => Partial(text.clone()),
            _ => Unknown,
        }
    }
}
