//! Accessors that a library generates for a record's attributes, as ActiveRecord and Eloquent do.

use super::call_site::Call;
use super::interpreter::Interpreter;
use crate::Language;
use crate::solve::domain::Value;
use crate::solve::domain::taint::{COLLAPSED, FROM_FIELD, INTO_FIELD};

impl Interpreter<'_, '_> {
    /// Treats an unknown method without arguments as an accessor, and returns the field of that
    /// name if it was set. Otherwise flags `result`'s data from other fields as a guess.
    pub(super) fn attribute(&mut self, call: &Call, result: &mut Value) -> Option<Value> {
        let language = self.frame.file.lowered.language?;
        let receiver = &call.receiver.as_ref()?.value;
        (matches!(language, Language::Ruby | Language::Php) && call.arguments.is_empty())
            .then_some(())?;
        let method = self.names.entry(call.callee.name).symbol;
        if receiver
            .shape
            .as_ref()
            .is_some_and(|it| it.field(method).is_some())
        {
            return Some(self.read_field(receiver, method, call.span));
        }
        *result = std::mem::take(result).map_taints(&mut |taint| {
            if taint.flags & FROM_FIELD != 0 {
                taint.flags |= COLLAPSED;
            } else if taint.is_parameter() {
                taint.flags |= INTO_FIELD;
            }
        });
        None
    }
}
