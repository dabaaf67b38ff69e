//! What the classes of models and forms say about their columns.

use super::tables::Mark;
use crate::Span;
use crate::ir::{FunctionKind, Slot};
use crate::rules::model::{Access, Operation, Role, context};
use crate::solve::domain::{Event, Origin, Routine, Symbol, Taint, Target, Trace, Value};
use crate::solve::models::vocabulary::WORDS;
use crate::solve::transfer::call_site::{Call, Input};
use crate::solve::transfer::interpreter::Interpreter;

impl Interpreter<'_, '_> {
    /// Declares a column that holds no free text. Without a `column` selector, it is the variable
    /// that the result is assigned to.
    pub(super) fn restrict(&mut self, access: &Access, call: &Call, result: Value) -> Value {
        let is_met = access.values.is_none()
            || !self
                .optional_inputs(access.values.as_ref(), call)
                .is_empty();
        if self.frame.function.kind != FunctionKind::Class || !is_met {
            return result;
        } else if access.column.is_none() {
            return self.with_mark(result, Mark::Restricted);
        }
        for input in self.optional_inputs(access.column.as_ref(), call) {
            if let Some(column) = self.key_symbol(&input.value) {
                self.restrict_column(self.frame.routine, column);
            }
        }
        result
    }

    /// If a model assigns an HTML-safe value to its own field, assumes that it does so before every
    /// save.
    pub(super) fn note_cleaning(&mut self, object: &Value, field: Symbol, value: &Value) {
        let Target::Instance(class) = object.target else {
            return;
        };
        let is_cleaned = |it: &Taint| it.safe != context::ALL && it.is_safe_for(context::HTML);
        if value.any_taint(&is_cleaned)
            && !value.any_taint(&|it| !it.is_safe_for(context::HTML))
            && self.method_around(class).is_some()
        {
            self.restrict_column(class, field);
        }
    }

    /// An assignment in a class's body.
    pub(super) fn note_declaration(&mut self, variable: Symbol, value: &Value, span: Span) {
        if self.marks(value).any(|it| it.0 == Mark::Restricted) {
            return self.restrict_column(self.frame.routine, variable);
        } else if !value.is_list() {
            return;
        }
        // A form may keep these variables in an inner class.
        let (model, program) = (self.model, self.program);
        let classes = program.enclosing(self.frame.routine).take(2);
        for form in classes.filter(|it| program.function(*it).kind == FunctionKind::Class) {
            for &base in &self.ancestry(form).external {
                for meaning in self.names.meanings(base).iter() {
                    if let Role::Storage(index) = meaning.role
                        && let access = &model.storage.accesses[index]
                        && access.does == Operation::Expose
                    {
                        let call = self.declarations(variable, value, span);
                        self.expose(access, form, &call);
                    }
                }
            }
        }
    }

    /// The current class's variables, as the keyword arguments of a call.
    fn declarations(&mut self, latest: Symbol, value: &Value, span: Span) -> Call {
        let mut variables = vec![(latest, value.clone())];
        for (slot, variable) in (0..).map(Slot).zip(&self.frame.function.variables) {
            let earlier = self.variable_of(self.frame.routine, slot);
            let keyword = self.frame.file.symbol(variable.name);
            variables.extend(earlier.filter(|it| !it.is_list()).map(|it| (keyword, it)));
        }
        let arguments = variables.into_iter().map(|(keyword, value)| Input {
            keyword,
            ..Input::new(value, span, None)
        });
        Call {
            arguments: arguments.collect(),
            ..self.implied_call(self.untainted.clone(), Vec::new(), span)
        }
    }

    /// Saves request data in each column that the form lists and has no method to clean.
    fn expose(&mut self, access: &Access, form: Routine, call: &Call) {
        let Some(table) = self.table(access, call) else {
            return;
        };
        let source = self.model.storage.form_value;
        for list in self.optional_inputs(access.column.as_ref(), call) {
            let items = list.value.shape.iter().flat_map(|it| it.items());
            for name in items.filter_map(Value::text) {
                let is_cleaned = WORDS.cleaning_prefixes.iter().any(|prefix| {
                    let method = self.names.symbol(&format!("{prefix}{name}"));
                    !self.find_method(form, method, None).is_empty()
                });
                if !is_cleaned {
                    let (location, path) = (self.location(call.span), self.name_at(call.span));
                    let trace =
                        (self.traces).step(Trace::default(), location, Event::Source(source));
                    let data =
                        Value::tainted(vec![Taint::new(Origin::Source(source), path, trace)]);
                    let column = self.names.symbol(name);
                    self.save_field(table, column, &data, call.span);
                }
            }
        }
    }
}
