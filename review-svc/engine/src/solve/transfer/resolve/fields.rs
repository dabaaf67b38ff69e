//! What a field holds if the code that reads it has not set it.
//!
//! An object that the current code created or changed carries its own fields. For any other object,
//! the field's type and form come from the methods that assign it. A source that one of them stores
//! may belong to another instance, and is flagged as a guess.

use crate::Span;
use crate::ir::{FunctionKind, Slot};
use crate::rules::model::context;
use crate::solve::domain::taint::{COLLAPSED, DERIVED, OTHER_INSTANCE};
use crate::solve::domain::{
    Constant, Name, Origin, Routine, Symbol, Taint, Target, Value, ValueData, join_optional, taint,
};
use crate::solve::transfer::call_site::Call;
use crate::solve::transfer::collections::merge;
use crate::solve::transfer::interpreter::{Field, Interpreter};
use crate::solve::transfer::shared_state::Store;

impl Interpreter<'_, '_> {
    /// Notes an assignment to a field of an object of `class`, or of the class itself.
    pub(in crate::solve::transfer) fn note_field(
        &mut self,
        object: Target,
        symbol: Symbol,
        value: &Value,
        span: Span,
    ) {
        let (Target::Class(class) | Target::Instance(class)) = object else {
            return;
        };
        let (program, method) = (self.program, self.method_around(class));
        let word = self.names.hash(symbol);
        let is_static = object == Target::Class(class)
            || self
                .declaration(class, symbol)
                .is_some_and(|(owner, slot)| {
                    program.function(owner).variables[slot.index()].is_static
                });
        if method.is_none() && !is_static {
            return;
        }
        let is_in_all = is_static
            || method.is_some_and(|it| program.function(it).kind == FunctionKind::Constructor);
        let mut value = value.clone();
        if !is_in_all && value.has_source() {
            value = value.map_taints(&mut |taint| {
                if taint.is_source() {
                    self.assume(taint, OTHER_INSTANCE, symbol, span);
                }
            });
        }
        let listed = method.filter(|it| program.field_writers(class, word).contains(it));
        if listed.is_some() && value.has_parameter() {
            value = self.without_parameters(value);
        }
        if let Some(draft) = listed.and_then(|it| self.draft(it)) {
            match draft.fields.iter_mut().find(|it| it.0 == symbol) {
                Some(known) => known.1 = known.1.join(&value),
                None => draft.fields.push((symbol, value)),
            }
        } else if value.any_taint(&|it| self.is_confident_source(it)) {
            let mut sources = value.only(&|it| self.is_confident_source(it));
            let owner = self.declaration(class, symbol).filter(|_| is_static);
            sources.edit().target = Target::Class(owner.map_or(class, |it| it.0));
            self.add_entry(Store::Field(symbol), sources);
        }
    }

    /// Removes the parameters' taints, which mean nothing to other calls. Keeps the value's type,
    /// text and sources, and how the data was sanitized.
    fn without_parameters(&mut self, value: Value) -> Value {
        let mut kept = value.only(&Taint::is_source);
        let mut others = value.all_taints();
        others.retain(|it| !it.is_source());
        let others = others.into_iter().reduce(|all, it| Taint {
            safe: all.safe & it.safe,
            flags: all.flags | it.flags,
            ..all
        });
        let data = kept.edit();
        (data.constant, data.name, data.second_name, data.target) = (
            value.constant.clone(),
            value.name,
            value.second_name,
            value.target,
        );
        kept.with_taints(others.map(|it| Taint {
            origin: Origin::Unknown,
            ..it
        }))
    }

    /// The nearest class that declares a field, and its variable there.
    fn declaration(&mut self, class: Routine, symbol: Symbol) -> Option<(Routine, Slot)> {
        let (program, word) = (self.program, self.names.hash(symbol));
        let ancestry = self.ancestry(class);
        ancestry
            .classes
            .iter()
            .find_map(|it| Some((*it, program.class_variable(*it, word)?)))
    }

    /// Reads a field, using all the class's assignments to it. `fallback` is the result if nothing
    /// is known of the class.
    pub(in crate::solve::transfer) fn class_field(
        &mut self,
        class: Routine,
        symbol: Symbol,
        fallback: Value,
        span: Span,
    ) -> Value {
        let field = self.lookups.fields.get(&(class, symbol)).cloned();
        let field = field.unwrap_or_else(|| {
            self.lookups.fields.insert((class, symbol), Field::Unknown);
            let found = self.find_field(class, symbol, span);
            self.lookups.fields.insert((class, symbol), found.clone());
            found
        });
        let (known, is_written) = match field {
            Field::Unknown => return fallback,
            Field::Harmless => return fallback.map_taints(&mut |taint| taint.safe = context::ALL),
            Field::Fixed(value) => return value,
            Field::Written(known, is_written) => (known, is_written),
        };
        let is_filled = match (&known.constant, &known.shape) {
            (_, Some(shape)) => !shape.is_empty() && !is_written,
            (Constant::Null, _) => false,
            (Constant::Text(text), _) => !text.is_empty(),
            (Constant::Unknown, _) => known.name != Name::NONE,
            _ => true,
        };
        if is_filled && !known.is_tainted() {
            // This object may have been assigned another value, which only the caller knows.
            let given = fallback
                .taints
                .iter()
                .filter(|it| is_written && it.origin != Origin::Unknown);
            return known.tentative().with_taints(given.copied());
        }
        self.merge_field(&known, fallback, span)
    }

    fn find_field(&mut self, class: Routine, symbol: Symbol, span: Span) -> Field {
        let (program, word, ancestry) =
            (self.program, self.names.hash(symbol), self.ancestry(class));
        let mut declared = None;
        if let Some((owner, slot)) = self.declaration(class, symbol) {
            let variable = &program.function(owner).variables[slot.index()];
            let is_assigned = variable.assignments > 0;
            if is_assigned || variable.declared_type.is_some() {
                self.ensure_analysed(owner);
                let value = self.read_outer(owner, slot, span);
                if !is_assigned && matches!(value.taints[..], [only] if only.safe == context::ALL) {
                    return Field::Harmless;
                } else if variable.fixed
                    && is_assigned
                    && value.shape.is_none()
                    && value.name == Name::NONE
                {
                    return Field::Fixed(value);
                }
                declared = Some((value, is_assigned));
            }
        }
        let (mut written, mut is_written) = (Vec::new(), false);
        for &writer in ancestry
            .classes
            .iter()
            .flat_map(|it| program.field_writers(*it, word))
        {
            is_written |= program.function(writer).kind != FunctionKind::Constructor;
            // The running method's own assignments are already in its receiver.
            if self.draft(writer).is_none()
                && self.spend(1)
                && let Some(summary) = self.summary_of(writer)
            {
                written.extend(
                    summary
                        .fields
                        .iter()
                        .find(|it| it.0 == symbol)
                        .map(|it| it.1.clone()),
                );
            }
        }
        for entry in self.entries(Store::Field(symbol)).iter() {
            if matches!(entry.target, Target::Class(it) if ancestry.classes.contains(&it)) {
                written.push(entry.only(&Taint::is_source));
            }
        }
        let known = match (Value::join_unordered(written, self.names), declared) {
            (Some(mut written), Some((declared, false))) => {
                let data = written.edit();
                data.second_name = declared.second_name;
                if declared.target != Target::None {
                    data.target = declared.target;
                }
                written
            }
            (written, Some((declared, _))) => join_optional(written, declared),
            (Some(written), None) => written,
            (None, None) => return Field::Unknown,
        };
        Field::Written(known, is_written)
    }

    /// Combines a read with the field's known assignments. The read keeps its own taints, becomes
    /// safe for what all writers sanitized, and gains the sources that they stored.
    fn merge_field(&mut self, known: &Value, fallback: Value, span: Span) -> Value {
        let stored = known.all_taints();
        let foreign = || stored.iter().filter(|taint| !taint.is_source());
        let safe = foreign()
            .map(|taint| taint.safe)
            .reduce(|all, safe| all & safe)
            .unwrap_or(0);
        let flags = foreign().fold(0, |all, taint| all | taint.flags) & taint::FORMS;
        let mut taints = fallback.taints.clone();
        if taints.is_empty() {
            taints.push(self.unknown_taint(fallback.name, span));
        }
        for taint in taints.iter_mut().filter(|it| !it.is_source()) {
            taint.safe |= safe;
            taint.flags |= if safe == context::ALL { DERIVED } else { flags };
        }
        let entry = self.names.entry(known.name);
        let sources = known.only(&Taint::is_source);
        let data = ValueData {
            constant: if known.texts().is_empty() {
                Constant::Unknown
            } else {
                known.constant.clone()
            },
            is_tentative: true,
            name: if entry.resolved || entry.length > 1 {
                known.name
            } else {
                fallback.name
            },
            second_name: if known.second_name == Name::NONE {
                fallback.name
            } else {
                known.second_name
            },
            target: known.target,
            taints,
            shape: sources.shape.clone().filter(|it| !it.is_empty()),
            ..ValueData::default()
        };
        Value::from(data).with_taints(sources.taints.iter().copied())
    }

    /// For a class without a visible constructor, puts the arguments in its declared fields in
    /// order, as a record does.
    pub(in crate::solve::transfer) fn fill_record(
        &mut self,
        class: Routine,
        mut instance: Value,
        call: &Call,
    ) -> Value {
        let (program, ancestry) = (self.program, self.ancestry(class));
        let declared = ancestry.classes.iter().rev().flat_map(|class| {
            let variables = program.function(*class).variables.iter();
            let fields =
                variables.filter(|it| it.declared_type.is_some() && it.definition.is_none());
            fields.map(|it| program.file(*class).lowered.identifier(it.name))
        });
        let (mut declared, mut unplaced, mut is_placed) = (declared, Vec::new(), true);
        for argument in &call.arguments {
            is_placed &= !argument.is_spread();
            let field = match argument.keyword {
                Symbol::EMPTY => declared
                    .next()
                    .filter(|_| is_placed)
                    .map(|it| self.names.symbol(it)),
                keyword => Some(keyword),
            };
            match field {
                Some(field) => instance
                    .edit_shape()
                    .set_field(field, argument.value.clone()),
                // A library's base, such as an ORM's model, sets a field for each key of a map.
                None if !ancestry.external.is_empty()
                    && let Some(map) = argument.value.shape.as_ref()
                    && !map.fields().is_empty()
                    && argument.value.taints.is_empty() =>
                {
                    merge(&mut instance, &argument.value);
                }
                None if argument.is_spread() => argument.value.derive_into(&mut unplaced),
                None => {
                    let name = self.name_of(class);
                    let value =
                        self.assuming(argument.value.clone(), COLLAPSED, name, argument.span);
                    value.derive_into(&mut unplaced);
                }
            }
        }
        instance.with_taints(unplaced)
    }
}
