//! What the analysis knows about a value.

mod shape;

use std::cell::OnceCell;
use std::rc::Rc;
use std::sync::Arc;

use super::{BranchFacts, Constant, ModuleId, Name, Names, Origin, Routine, Symbol, Taint, taint};
use crate::ir::Slot;

/// An abstract value. It is copied on write, so copying a function's variables is cheap and most
/// joins only compare two pointers.
#[derive(Clone, Default)]
pub struct Value(Rc<ValueData>);

/// The content of a [`Value`]. A value without taints is a constant, even if `constant` does not
/// say which.
#[derive(Clone, Default)]
pub struct ValueData {
    pub constant: Constant,
    /// Code that was not followed may have changed the constant, so it must not rule out a branch.
    pub is_tentative: bool,
    /// For a field: it is assigned on some paths only.
    pub optional: bool,
    /// Where it came from, such as `sqlite3.connect()`.
    pub name: Name,
    /// A second name: its declared type, or its name on another path.
    pub second_name: Name,
    pub target: Target,
    /// The module-level variable that holds this same object, and so sees changes to it.
    pub module_variable: Option<(Routine, Slot)>,
    /// The taints of the value as a whole. Those of its parts are in `shape`.
    pub taints: Vec<Taint>,
    pub shape: Option<Rc<Shape>>,
    /// What its being true or false proves about other values.
    pub branch_facts: Option<Rc<BranchFacts>>,
}

/// The known parts of a list, a map or an object. A shape holds values, and a value may have a shape.
#[derive(Clone, Default)]
pub struct Shape {
    pub is_list: bool,
    /// The first elements of a list.
    items: Vec<Value>,
    fields: Vec<(Symbol, Value)>,
    /// The join of all the parts whose key or position is not known.
    rest: Option<Value>,
    /// At least the number of values in it, at every depth.
    pub weight: usize,
    /// False only if no part is tainted.
    pub tainted: bool,
    depth: u8,
    /// The taints of all its parts, once asked for.
    flattened: OnceCell<Rc<[Taint]>>,
}

/// The definition in the project that a value refers to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Target {
    #[default]
    None,
    Module(ModuleId),
    Function(Routine),
    Class(Routine),
    Instance(Routine),
    /// A method of a class, to be chosen among overloads and overrides when called.
    Method(Routine, Symbol),
}

impl std::ops::Deref for Value {
    type Target = ValueData;

    fn deref(&self) -> &ValueData {
        &self.0
    }
}

impl From<ValueData> for Value {
    fn from(data: ValueData) -> Self {
        Self(Rc::new(data))
    }
}

impl From<Constant> for Value {
    fn from(constant: Constant) -> Self {
        ValueData {
            constant,
            ..ValueData::default()
        }
        .into()
    }
}

impl From<Shape> for Value {
    fn from(shape: Shape) -> Self {
        ValueData {
            shape: Some(Rc::new(shape)),
            ..ValueData::default()
        }
        .into()
    }
}

impl Value {
    pub fn named(name: Name, target: Target) -> Self {
        ValueData {
            name,
            target,
            ..ValueData::default()
        }
        .into()
    }

    pub fn tainted(taints: Vec<Taint>) -> Self {
        ValueData {
            taints,
            ..ValueData::default()
        }
        .into()
    }

    pub fn edit(&mut self) -> &mut ValueData {
        Rc::make_mut(&mut self.0)
    }

    pub fn edit_shape(&mut self) -> &mut Shape {
        Rc::make_mut(self.edit().shape.get_or_insert_default())
    }

    pub fn is(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }

    pub fn tentative(mut self) -> Self {
        if self.constant != Constant::Unknown && !self.is_tentative {
            self.edit().is_tentative = true;
        }
        self
    }

    pub fn optional(mut self, optional: bool) -> Self {
        if self.optional != optional {
            self.edit().optional = optional;
        }
        self
    }

    /// The constant, if it is certain.
    pub fn certain(&self) -> &Constant {
        if self.is_tentative {
            &Constant::Unknown
        } else {
            &self.constant
        }
    }

    pub fn truth(&self) -> Option<bool> {
        match self.certain() {
            Constant::Null => Some(false),
            Constant::Bool(value) => Some(*value),
            // Languages disagree on whether "0" is true. In Ruby, 0 and "" are true, so its
            // lowering must not use them as a condition.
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

    /// Every text that it may be, including partly known ones.
    pub fn texts(&self) -> &[Arc<str>] {
        self.constant.texts()
    }

    pub fn is_list(&self) -> bool {
        self.shape.as_ref().is_some_and(|shape| shape.is_list)
    }

    pub fn has_source(&self) -> bool {
        self.any_taint(&Taint::is_source)
    }

    /// Keeps the taints, its own and its parts', that pass the test.
    pub fn retain_taints(mut self, test: &impl Fn(&Taint) -> bool) -> Self {
        if self.any_taint(&|taint| !test(taint)) {
            let shape = self.shape.as_ref();
            let shape = shape.map(|it| it.map(&mut |part| part.clone().retain_taints(test)));
            let data = self.edit();
            data.shape = shape.map(Rc::new);
            data.taints.retain(test);
        }
        self
    }

    /// A value with only the taints that pass the test, each in its original part. All its fields
    /// are optional.
    pub fn only(&self, test: &impl Fn(&Taint) -> bool) -> Self {
        let mut value = Self::tainted(self.taints.iter().copied().filter(test).collect());
        let Some(shape) = self.shape.as_ref().filter(|_| self.any_taint(test)) else {
            return value;
        };
        let kept = value.edit_shape();
        kept.is_list = shape.is_list;
        for (key, part) in shape.fields().iter().filter(|it| it.1.any_taint(test)) {
            kept.set_field(*key, part.only(test).optional(true));
        }
        let unplaced = shape.items().iter().chain(shape.rest());
        for part in unplaced.filter(|it| it.any_taint(test)) {
            kept.add_anywhere(part.only(test));
        }
        value
    }

    /// Moves the parts' taints to the value itself, and drops the parts. Reading any part then
    /// gives the data of all.
    pub fn collapsed(mut self) -> Self {
        if let Some(shape) = self.edit().shape.take() {
            for taint in shape.taints() {
                let flags = taint.flags | taint::COLLAPSED;
                taint::insert(&mut self.edit().taints, Taint { flags, ..*taint });
            }
        }
        self
    }

    pub fn has_parameter(&self) -> bool {
        self.any_taint(&Taint::is_parameter)
    }

    pub fn is_tainted(&self) -> bool {
        !self.taints.is_empty() || self.shape.as_ref().is_some_and(|shape| shape.tainted)
    }

    /// About how much work it takes to go through it.
    pub fn weight(&self) -> usize {
        1 + self.taints.len() / 2 + self.shape.as_ref().map_or(0, |shape| shape.weight)
    }

    /// Its taints and those of all its parts. The parts' taints count as derived.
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

    /// The value that is either this one or `other`. If `other` adds nothing, the result is this
    /// very value (see [`Self::is`]), which is how a loop detects its fixpoint.
    pub fn join(&self, other: &Self) -> Self {
        if self.is(other) {
            return self.clone();
        }
        let (name, second_name) = self.joined_names(other);
        let mut joined = ValueData {
            constant: self.constant.join(&other.constant),
            is_tentative: self.is_tentative || other.is_tentative,
            optional: self.optional || other.optional,
            name,
            second_name,
            target: match (self.target, other.target) {
                (Target::None, target) | (target, Target::None) => target,
                (Target::Instance(left), Target::Instance(right)) if left != right => Target::None,
                (target, _) => target,
            },
            module_variable: self.module_variable.or(other.module_variable),
            taints: self.taints.clone(),
            shape: Shape::join(self, other),
            branch_facts: BranchFacts::join(self, other),
        };
        other
            .taints
            .iter()
            .for_each(|it| taint::insert(&mut joined.taints, *it));
        let unchanged = joined.constant == self.constant
            && (joined.is_tentative == self.is_tentative || self.constant == Constant::Unknown)
            && (joined.name, joined.target, joined.optional)
                == (self.name, self.target, self.optional)
            && joined.taints.len() == self.taints.len()
            && joined
                .taints
                .iter()
                .zip(&self.taints)
                .all(|(new, old)| new.is_like(old))
            && joined.shape.as_ref().map(Rc::as_ptr) == self.shape.as_ref().map(Rc::as_ptr)
            && joined.branch_facts == self.branch_facts
            && (joined.second_name, joined.module_variable)
                == (self.second_name, self.module_variable);
        if unchanged {
            self.clone()
        } else {
            joined.into()
        }
    }

    /// Joins values whose order is arbitrary, such as those that several functions assign to one
    /// field. [`Self::join`] prefers the names and the target on its left. Here they are kept only
    /// if all values agree, or if one is a library's name.
    pub fn join_unordered(mut values: Vec<Self>, names: &Names) -> Option<Self> {
        if values.len() < 2 {
            return values.pop();
        }
        fn agreed<T: Copy + Default + PartialEq>(all: impl Iterator<Item = T>) -> T {
            let mut known = all.filter(|it| *it != T::default());
            let first = known.next().unwrap_or_default();
            if known.all(|it| it == first) {
                first
            } else {
                T::default()
            }
        }
        let is_resolved = |name: &Name| names.entry(*name).resolved;
        let library = |name| is_resolved(&name).then(|| names.fingerprint(name));
        values.sort_by_cached_key(|it| {
            let mut taints = 0;
            it.each_taint(&mut |_| taints += 1);
            (
                library(it.name),
                library(it.second_name),
                it.weight(),
                taints,
            )
        });
        let target = agreed(values.iter().map(|it| it.target));
        let pick = |name_of: fn(&Self) -> Name| {
            let resolved = values.iter().map(name_of).rfind(is_resolved);
            resolved.unwrap_or_else(|| agreed(values.iter().map(name_of)))
        };
        let (name, mut second_name) = (pick(|it| it.name), pick(|it| it.second_name));
        if !is_resolved(&second_name) {
            let mut others = values.iter().map(|it| it.name);
            second_name = others
                .find(|it| is_resolved(it) && *it != name)
                .unwrap_or(second_name);
        }
        let mut joined = values.into_iter().reduce(|all, it| all.join(&it))?;
        let data = joined.edit();
        (data.target, data.name, data.second_name) = (target, name, second_name);
        Some(joined)
    }

    fn joined_names(&self, other: &Self) -> (Name, Name) {
        let all = [self.name, self.second_name, other.name, other.second_name];
        let mut names = all.into_iter().filter(|name| *name != Name::NONE);
        let first = names.next().unwrap_or_default();
        (first, names.find(|name| *name != first).unwrap_or_default())
    }
}

pub fn join_optional(all: Option<Value>, value: Value) -> Value {
    match all {
        Some(all) => all.join(&value),
        None => value,
    }
}
