//! Functions that are given some of their arguments in advance, as by `partial` and `bind`.

use super::call_site::{Call, Input};
use crate::ir::Passing;
use crate::solve::domain::{Shape, Symbol, Value};

/// `function`, with `positional` and the keywords of `call` kept for when it is called.
pub fn bind(mut function: Value, positional: &[Value], call: &Call) -> Value {
    if positional.is_empty() && call.keywords().next().is_none() {
        return function;
    }
    let earlier = bound(&function).cloned();
    let mut given = earlier.unwrap_or_else(Shape::list);
    positional.iter().for_each(|it| given.push(it.clone()));
    for (keyword, value) in call.keywords() {
        given.set_field(keyword, value.clone());
    }
    function.edit_shape().set_field(Symbol::BOUND, given.into());
    function
}

/// The call with all its arguments, if its callee holds some.
pub fn completed(call: &Call) -> Option<Call> {
    let given = bound(&call.callee)?;
    let input = |value: &Value| Input::new(value.clone(), call.span, None);
    let is_kept = |keyword| call.keywords().all(|(again, _)| again != keyword);
    let keywords = given.fields().iter().filter(|it| is_kept(it.0));
    let keywords = keywords.map(|(keyword, value)| Input {
        passing: Passing::Keyword(Default::default()),
        keyword: *keyword,
        ..input(value)
    });
    let arguments = given.items().iter().map(input);
    let arguments = arguments
        .chain(call.arguments.iter().cloned())
        .chain(keywords);
    let mut callee = call.callee.clone();
    callee.edit().shape = None;
    Some(Call {
        callee,
        // Without a node there is no fix, which would edit the wrong name.
        callee_node: None,
        arguments: arguments.collect(),
        ..call.clone()
    })
}

fn bound(function: &Value) -> Option<&Shape> {
    let given = function.shape.as_ref()?.field(Symbol::BOUND)?;
    given.shape.as_deref()
}
