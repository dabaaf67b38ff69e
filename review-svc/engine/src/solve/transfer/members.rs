//! Reads and writes of fields and elements.

use super::interpreter::Interpreter;
use crate::ir::FunctionKind;
use crate::rules::model::context;
use crate::solve::domain::taint::{COLLAPSED, DERIVED, FROM_FIELD, INTO_FIELD};
use crate::solve::domain::{
    Constant, Name, Symbol, Taint, Target, Value, ValueData, join_optional,
};
use crate::{Language, Span};

/// How many fields deep a taint remembers which part of its origin it is.
const MAXIMUM_PARAMETER_PATH: u8 = 4;
const MAXIMUM_KEY_BYTES: usize = 200;

impl Interpreter<'_, '_> {
    pub(super) fn read_field(&mut self, object: &Value, symbol: Symbol, span: Span) -> Value {
        let stored = object.shape.as_ref().and_then(|shape| {
            // Twig's `post.title` is PHP's `$post->title`, whose field is named `$title`.
            let is_php = self.frame.file.lowered.language == Some(Language::Php);
            let is_property =
                |key| self.names.word(key).strip_prefix('$') == Some(self.names.word(symbol));
            let mut properties = shape
                .fields()
                .iter()
                .filter(|_| is_php && object.target != Target::None);
            (shape.field(symbol))
                .or_else(|| properties.find(|it| is_property(it.0)).map(|it| &it.1))
        });
        match stored {
            Some(stored) if !stored.optional || object.taints.is_empty() => {
                let stored = self.refresh(stored.clone().optional(false));
                if stored.text().is_some() && !object.is_tainted() {
                    stored
                } else {
                    stored.tentative()
                }
            }
            Some(stored) => {
                let other = self.read_unstored(object, symbol, span);
                other.join(stored).optional(false)
            }
            None => self.read_unstored(object, symbol, span),
        }
    }

    fn read_unstored(&mut self, object: &Value, symbol: Symbol, span: Span) -> Value {
        if let Target::Module(module) = object.target
            && let Some(member) = self.module_member(object, module, symbol)
        {
            return self.after_read(member, span);
        } else if symbol == Symbol::DEFAULT {
            return object.clone();
        } else if symbol == Symbol::STATUS {
            return ValueData {
                branch_facts: object.branch_facts.clone(),
                ..ValueData::default()
            }
            .into();
        }
        let value = self.member_of(object, symbol);
        self.note_read(&value);
        let mut value = self.with_column(value, symbol, span);
        if let Target::Class(class) | Target::Instance(class) = object.target {
            if let Some(&method) = self.find_method(class, symbol, None).first()
                && !self
                    .program
                    .class_variable(class, self.names.hash(symbol))
                    .is_some_and(|_| self.frame.file.lowered.implicit_receiver)
            {
                if self.program.function(method).kind == FunctionKind::Getter {
                    return self.call_getter(method, object, value, span);
                }
                value.edit().target = Target::Method(class, symbol);
                return value;
            }
            value = self.class_field(class, symbol, value, span);
        } else if let Some(shape) = &object.shape {
            match shape.rest() {
                Some(rest) => value = value.join(rest).tentative(),
                // Code that was not followed may have added the field.
                None if value.taints.is_empty() && !self.names.entry(object.name).resolved => {
                    value = value.with_taints([self.unknown_taint(Name::NONE, span)]);
                }
                None => {}
            }
        }
        self.after_read(value, span)
    }

    /// A member of a value whose structure is unknown. It has the value's names and taints, each
    /// extended by the member's name.
    pub(super) fn member_of(&mut self, object: &Value, symbol: Symbol) -> Value {
        let taints = object
            .taints
            .iter()
            .map(|taint| self.step_into(*taint, symbol, false))
            .collect();
        let (name, second_name) = self.member_names(object, symbol);
        ValueData {
            name,
            second_name,
            taints,
            ..ValueData::default()
        }
        .into()
    }

    pub(super) fn member_names(&mut self, object: &Value, symbol: Symbol) -> (Name, Name) {
        let second_name = match object.second_name {
            Name::NONE => Name::NONE,
            second_name => self.names.member(second_name, symbol),
        };
        let name = self.names.member(object.name, symbol);
        match self.own_member_name(object, symbol) {
            None => (name, second_name),
            Some(own) if second_name == Name::NONE || self.names.entry(name).resolved => {
                (name, own)
            }
            Some(own) => (own, second_name),
        }
    }

    pub(super) fn step_into(&mut self, mut taint: Taint, symbol: Symbol, called: bool) -> Taint {
        let is_too_long =
            taint.is_parameter() && self.names.entry(taint.path).length >= MAXIMUM_PARAMETER_PATH;
        if !called && symbol != Symbol::ELEMENT && !taint.is_exact() {
            taint.flags |= match taint.flags & FROM_FIELD {
                0 if taint.is_parameter() => INTO_FIELD,
                0 => 0,
                _ => COLLAPSED,
            };
        }
        if taint.key != Name::NONE {
            taint.key = self.names.extend(taint.key, symbol, called);
        }
        if taint.is_exact() && !is_too_long {
            taint.path = taint.key;
        }
        if called || is_too_long {
            taint.flags |= DERIVED;
        }
        taint
    }

    pub(super) fn key_symbol(&mut self, key: &Value) -> Option<Symbol> {
        match &key.constant {
            Constant::Text(text) if text.len() <= MAXIMUM_KEY_BYTES => {
                Some(self.names.symbol(text))
            }
            Constant::Integer(number) if !key.is_tentative => {
                Some(self.names.symbol(&number.to_string()))
            }
            _ => None,
        }
    }

    pub(super) fn read_index(&mut self, object: &Value, key: &Value, span: Span) -> Value {
        self.check_name(key, span);
        let list = object.shape.as_ref().filter(|shape| shape.is_list);
        let value = match (key.certain(), &object.constant, list) {
            (Constant::Integer(index), _, Some(list)) => {
                let from_end = list.rest().is_none().then(|| {
                    list.items()
                        .len()
                        .checked_add_signed(isize::try_from(*index).ok()?)
                });
                let index = usize::try_from(*index).ok().or(from_end.flatten());
                match index.and_then(|index| list.items().get(index)) {
                    Some(item) if item.text().is_some() && object.taints.is_empty() => item.clone(),
                    Some(item) => item.clone().tentative().with_taints(object.taints.clone()),
                    None => self.element(object, span),
                }
            }
            (Constant::Integer(index), Constant::Text(_), _) => {
                let end = if *index == -1 {
                    Constant::Null
                } else {
                    Constant::Integer(index.saturating_add(1))
                };
                self.slice(object, [key, &end.into(), &Constant::Null.into()])
            }
            _ => match self.key_symbol(key) {
                Some(symbol) => self.read_field(object, symbol, span),
                None => self.element(object, span),
            },
        };
        let value = self.with_whole_environment(object, key, value);
        // The key selects the result but is not part of it. Only rules without a context, such as
        // the one for predictable numbers, follow its data.
        let chosen = key.taints.iter().filter(|taint| taint.is_source());
        value.with_taints(chosen.map(|it| Taint {
            safe: context::ALL,
            flags: DERIVED,
            ..*it
        }))
    }

    /// Any one element or field.
    pub(super) fn element(&mut self, collection: &Value, span: Span) -> Value {
        let part = collection.shape.as_ref().and_then(|shape| shape.any_part());
        self.spend(collection.weight());
        match part {
            None if let Some(characters) =
                collection.text().and_then(|it| any_metacharacter(it)) =>
            {
                characters
            }
            Some(part) if collection.taints.is_empty() => part.tentative().optional(false),
            part => {
                let own = self.member_of(collection, Symbol::ELEMENT);
                let mut own = self.after_read(own, span);
                // In C#, a collection is declared with the class of its elements.
                if self.frame.file.lowered.language == Some(Language::CSharp)
                    && matches!(collection.target, Target::Instance(_))
                {
                    own.edit().target = collection.target;
                }
                join_optional(part, own).tentative().optional(false)
            }
        }
    }

    /// Any one key of a map. It does not have the taints of the map's values.
    pub(super) fn any_key(&mut self, map: &Value) -> Value {
        let shape = map.shape.as_ref();
        let placed = shape.and_then(|it| it.field(Symbol::KEYS).or(it.rest()));
        // Only a caller knows what a parameter's keys are.
        let own = map
            .taints
            .iter()
            .map(|&it| match it.is_parameter() && it.is_exact() {
                true => self.step_into(it, Symbol::KEYS, false),
                false => self.step_into(
                    Taint {
                        flags: it.flags | DERIVED,
                        ..it
                    },
                    Symbol::ELEMENT,
                    true,
                ),
            });
        let keys = Value::tainted(own.collect());
        keys.with_taints(placed.into_iter().flat_map(Value::all_taints))
    }

    pub(super) fn write_field(
        &mut self,
        object: &mut Value,
        symbol: Symbol,
        value: Value,
        span: Span,
    ) {
        self.escape(&value);
        if let Target::Module(module) = object.target {
            let member = self
                .program
                .member(module, self.names.hash(symbol), self.frame.routine);
            if let Some((top_level, slot)) = member {
                self.store_variable(top_level, slot, value);
            }
            return;
        }
        self.note_field(object.target, symbol, &value, span);
        object.edit_shape().set_field(symbol, value);
    }

    /// `container[key] = value`.
    pub(super) fn put(&mut self, container: &mut Value, key: &Value, value: Value, span: Span) {
        let is_list = container.is_list();
        match key.certain() {
            Constant::Integer(index) if is_list && let Ok(index) = usize::try_from(*index) => {
                container.edit_shape().set_item(index, value);
            }
            _ => match self.key_symbol(key).filter(|_| !is_list) {
                Some(symbol) => self.write_field(container, symbol, value, span),
                None => {
                    self.spend(container.weight());
                    let shape = container.edit_shape();
                    shape.overwrite_any(value);
                    if !is_list {
                        let keys = shape.field(Symbol::KEYS).cloned();
                        let key = Value::tainted(key.all_taints());
                        shape.set_field(Symbol::KEYS, join_optional(keys, key));
                    }
                }
            },
        }
    }
}

/// Any one character of a text that lists metacharacters, such as `";|&"`.
fn any_metacharacter(text: &str) -> Option<Value> {
    let characters = [";", "|", "&", "`", "$", "'", "<", "/"].into_iter();
    let listed: Vec<_> = characters
        .filter(|it| text.contains(it))
        .map(Into::into)
        .collect();
    (!listed.is_empty()).then(|| Constant::choice(listed).into())
}
