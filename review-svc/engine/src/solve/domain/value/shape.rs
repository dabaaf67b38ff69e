//! The known parts of a list, a map or an object.

use std::rc::Rc;

use super::{Shape, Value};
use crate::solve::domain::{Symbol, Taint, taint};

/// A part beyond these limits keeps its taints and loses its structure. The limits also bound every
/// recursion over a value.
const MAXIMUM_PARTS: usize = 400;
const MAXIMUM_WEIGHT: usize = 600;
const MAXIMUM_DEPTH: u8 = 4;

impl Shape {
    pub fn list() -> Self {
        Self {
            is_list: true,
            ..Self::default()
        }
    }

    /// Rebuilds a shape from its parts, which are assumed to be within the limits already.
    pub fn of_parts(
        is_list: bool,
        items: Vec<Value>,
        fields: Vec<(Symbol, Value)>,
        rest: Option<Value>,
    ) -> Self {
        let mut shape = Self {
            is_list,
            items,
            fields,
            rest,
            ..Self::default()
        };
        let depths = shape
            .parts()
            .filter_map(|it| Some(it.shape.as_ref()?.depth + 1));
        shape.depth = depths.max().unwrap_or(0);
        shape.weight = shape.parts().map(Value::weight).sum();
        let tainted = shape.parts().any(Value::is_tainted);
        Self { tainted, ..shape }
    }

    pub fn is_empty(&self) -> bool {
        self.parts().next().is_none()
    }

    /// A list of any length.
    pub fn list_of(element: Value) -> Self {
        let mut shape = Self::list();
        shape.add_anywhere(element);
        shape
    }

    pub fn items(&self) -> &[Value] {
        &self.items
    }

    pub fn fields(&self) -> &[(Symbol, Value)] {
        &self.fields
    }

    pub fn rest(&self) -> Option<&Value> {
        self.rest.as_ref()
    }

    pub fn field(&self, key: Symbol) -> Option<&Value> {
        self.fields.iter().find(|it| it.0 == key).map(|it| &it.1)
    }

    pub fn parts(&self) -> impl Iterator<Item = &Value> {
        let fields = self.fields.iter().map(|field| &field.1);
        self.items.iter().chain(fields).chain(&self.rest)
    }

    /// The taints of a value computed from all its parts.
    pub fn taints(&self) -> &[Taint] {
        if !self.tainted {
            return &[];
        }
        self.flattened.get_or_init(|| {
            let mut taints = Vec::new();
            self.fields
                .iter()
                .for_each(|it| it.1.derive_into(&mut taints));
            if self.fields.len() > 1 || !self.is_list && self.rest.is_none() {
                taints
                    .iter_mut()
                    .for_each(|it| it.flags |= taint::FROM_FIELD);
            }
            let unnamed = self.items.iter().chain(&self.rest);
            unnamed.for_each(|part| part.derive_into(&mut taints));
            taints.into()
        })
    }

    /// Any one of its parts.
    pub fn any_part(&self) -> Option<Value> {
        let fields = self.fields.iter().filter(|it| it.0 != Symbol::KEYS);
        let parts = self.items.iter().chain(fields.map(|it| &it.1));
        let parts = parts.chain(&self.rest).cloned();
        parts.reduce(|all, part| all.join(&part))
    }

    pub fn push(&mut self, value: Value) {
        if self.rest.is_some() || self.items.len() >= MAXIMUM_PARTS {
            return self.add_anywhere(value);
        }
        let value = self.admit(value);
        self.items.push(value);
    }

    pub fn set_item(&mut self, index: usize, value: Value) {
        if index < self.items.len() {
            self.weight = self.weight.saturating_sub(self.items[index].weight());
            self.items[index] = self.admit(value);
        } else {
            self.add_anywhere(value);
        }
    }

    pub fn remove_item(&mut self, index: usize) -> Option<Value> {
        self.flattened.take();
        (index < self.items.len()).then(|| self.items.remove(index))
    }

    pub fn set_field(&mut self, key: Symbol, value: Value) {
        match self.fields.iter().position(|it| it.0 == key) {
            Some(index) => {
                self.weight = self.weight.saturating_sub(self.fields[index].1.weight());
                self.fields[index].1 = self.admit(value);
            }
            None if self.fields.len() >= MAXIMUM_PARTS => self.add_anywhere(value),
            None => {
                let value = self.admit(value);
                self.fields.push((key, value));
            }
        }
    }

    pub fn add_anywhere(&mut self, value: Value) {
        let joined = match self.rest.take() {
            Some(rest) => {
                self.weight = self.weight.saturating_sub(rest.weight());
                rest.join(&value)
            }
            None => value,
        };
        self.rest = Some(self.admit(joined));
    }

    /// Adds a value that may have overwritten any one part.
    pub fn overwrite_any(&mut self, value: Value) {
        self.forget_order();
        for index in 0..self.fields.len() {
            let (key, old) = self.fields[index].clone();
            if key != Symbol::KEYS {
                self.set_field(key, old.join(&value));
            }
        }
        self.add_anywhere(value);
    }

    pub fn forget_order(&mut self) {
        for item in std::mem::take(&mut self.items) {
            self.weight = self.weight.saturating_sub(item.weight());
            self.add_anywhere(item);
        }
    }

    fn admit(&mut self, mut value: Value) -> Value {
        self.flattened.take();
        if let Some(inner) = &value.shape {
            if inner.depth >= MAXIMUM_DEPTH || self.weight + inner.weight > MAXIMUM_WEIGHT {
                value = value.collapsed();
            } else {
                self.depth = self.depth.max(inner.depth + 1);
            }
        }
        self.weight += value.weight();
        self.tainted |= value.is_tainted();
        value
    }

    pub fn map(&self, change: &mut dyn FnMut(&Value) -> Value) -> Self {
        let mut shape = Self {
            is_list: self.is_list,
            ..Self::default()
        };
        self.items.iter().for_each(|item| shape.push(change(item)));
        for (key, value) in &self.fields {
            let value = shape.admit(change(value));
            shape.fields.push((*key, value));
        }
        self.rest
            .iter()
            .for_each(|rest| shape.add_anywhere(change(rest)));
        shape
    }

    /// The shape of the join of two values. It reuses the left shape if that already covers both.
    pub fn join(left: &Value, right: &Value) -> Option<Rc<Self>> {
        let is_open = !left.taints.is_empty() || !right.taints.is_empty();
        let (left, right) = match (&left.shape, &right.shape) {
            (Some(left), Some(right)) if !Rc::ptr_eq(left, right) => (left, right),
            (Some(only), None) | (None, Some(only))
                if is_open && only.fields.iter().any(|field| !field.1.optional) =>
            {
                return Some(Rc::new(only.map(&mut |part| part.clone().optional(true))));
            }
            (Some(only), _) | (_, Some(only)) => return Some(only.clone()),
            (None, None) => return None,
        };
        let mut shape = Self {
            is_list: left.is_list || right.is_list,
            ..Self::default()
        };
        let common = left.items.len().min(right.items.len());
        // If one list is shorter, the longer one's extra elements keep their positions.
        let longer = if left.items.len() >= right.items.len() {
            left
        } else {
            right
        };
        let known = if left.rest.is_none() && right.rest.is_none() {
            longer.items.len()
        } else {
            common
        };
        for index in 0..known {
            shape.push(match index < common {
                true => left.items[index].join(&right.items[index]),
                false => longer.items[index].clone(),
            });
        }
        for (key, value) in &left.fields {
            let value = right
                .field(*key)
                .map_or_else(|| value.clone().optional(true), |it| value.join(it));
            let value = shape.admit(value);
            shape.fields.push((*key, value));
        }
        for (key, value) in right.fields.iter().filter(|it| left.field(it.0).is_none()) {
            shape.set_field(*key, value.clone().optional(true));
        }
        let unplaced = left
            .rest
            .iter()
            .chain(&longer.items[known..])
            .chain(&right.rest);
        unplaced.for_each(|value| shape.add_anywhere(value.clone()));
        if left.items.len() != right.items.len() && shape.rest.is_none() {
            shape.add_anywhere(Value::default());
        }
        let unchanged = shape.items.len() == left.items.len()
            && shape.parts().count() == left.parts().count()
            && shape
                .parts()
                .zip(left.parts())
                .all(|(new, old)| new.is(old));
        Some(if unchanged {
            left.clone()
        } else {
            Rc::new(shape)
        })
    }
}
