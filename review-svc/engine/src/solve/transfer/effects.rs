//! Calls into libraries. Their effect comes from the rule files, or else is guessed.

use super::call_site::{Call, Input};
use super::interpreter::Interpreter;
use crate::ir::{FunctionKind, NodeId, Op};
use crate::rules::model::{Effect, Function, Role, context};
use crate::solve::domain::taint::{COLLAPSED, DERIVED, FROM_FIELD, Flags, UNKNOWN_FUNCTION};
use crate::solve::domain::{
    Constant, Meaning, Name, Origin, Shape, Symbol, Taint, Target, Value, ValueData, affirm, taint,
};
use crate::solve::models::patterns::MatchExtent;
use crate::solve::models::vocabulary::WORDS;

impl Interpreter<'_, '_> {
    /// The most specific description wins: an anchored one, or else the first.
    pub(super) fn call_library(&mut self, call: &Call, meanings: &[Meaning]) -> Value {
        let model = self.model;
        let functions = meanings.iter().filter_map(|meaning| match meaning.role {
            Role::Function(index) => Some((!meaning.anchored, index)),
            _ => None,
        });
        let function = functions
            .clone()
            .min()
            .map(|(_, index)| &model.functions[index]);
        let is_sanitizer = meanings
            .iter()
            .any(|it| matches!(it.role, Role::Sanitizer(_)));
        let mut result = match function {
            Some(function) => self.described(function, call),
            None if is_sanitizer => self.derived(call, 0),
            None => self.guessed(call),
        };
        for function in functions.map(|(_, index)| &model.functions[index]) {
            if let Some(operation) = &function.fold
                && let (Some(subject), rest) = split(function, call)
                && let inputs = std::iter::once(subject.value.clone())
                    .chain(rest)
                    .collect::<Vec<_>>()
                && let Some(constant) = super::folds::fold(operation, &inputs)
            {
                self.spend(inputs[0].text().map_or(0, |text| text.len() / 64));
                let data = result.edit();
                (data.constant, data.is_tentative) =
                    (constant, inputs.iter().any(|it| it.is_tentative));
                data.taints
                    .retain(|it| it.origin != Origin::Unknown || subject.value.is_tainted());
            }
        }
        result = self.apply_actions(call, meanings, result);
        self.note_invocation(call);
        if function.is_some_and(|it| it.effect == Effect::Quantify) {
            return result;
        }
        let transforms = function.is_some_and(|it| it.effect == Effect::Transform);
        let result = self.run_callbacks(call, result, transforms);
        self.fold_mapping(call, meanings, result)
    }

    fn described(&mut self, function: &Function, call: &Call) -> Value {
        let (input, rest) = split(function, call);
        let untainted = self.untainted.clone();
        let mut subject = input.map_or(untainted.clone(), |it| it.value.clone());
        let first = rest.first().unwrap_or(&untainted);
        let null = Value::from(Constant::Null);
        match function.effect {
            Effect::Identity | Effect::Transform => {
                // The result may be a copy, and changing a copy does not change the original.
                if subject.module_variable.is_some() {
                    subject.edit().module_variable = None;
                }
                subject
            }
            Effect::Convert | Effect::Unescape => {
                let mut taints = Vec::new();
                std::iter::once(&subject)
                    .chain(&rest)
                    .for_each(|it| it.derive_into(&mut taints));
                if function.effect == Effect::Unescape {
                    taints
                        .iter_mut()
                        .for_each(|it| self.unescape(it, call.span));
                }
                let mut value = self.result_of(call, taints);
                if rest.is_empty()
                    && matches!(subject.constant, Constant::Partial(_) | Constant::Choice(_))
                {
                    value.edit().constant = subject.constant.clone();
                }
                // A host name in lower case is still the host name.
                if function.subject.is_none()
                    && WORDS.host_parts.has(self.names.last_word(subject.name))
                {
                    let data = value.edit();
                    (data.name, data.second_name) = (subject.name, data.name);
                }
                value
            }
            Effect::Pure => self.derived(call, 0),
            Effect::Lookup => {
                let call = Call {
                    arguments: Vec::new(),
                    ..call.clone()
                };
                self.guessed(&call)
            }
            Effect::Fresh => self.result_of(call, Vec::new()),
            Effect::Length => match subject.certain() {
                Constant::Text(text) if text.is_ascii() => {
                    i64::try_from(text.len()).map_or(untainted, |it| Constant::Integer(it).into())
                }
                // Counting a search's results tests whether it found any.
                _ if subject.branch_facts.is_some() && !subject.is_followed() => {
                    affirm(&subject).tentative()
                }
                _ => untainted,
            },
            // The keys of a split text are indexes, which hold no data.
            Effect::Keys if self.is_split_text(&subject) => Shape::list_of(untainted).into(),
            Effect::Keys => Shape::list_of(self.any_key(&subject)).into(),
            Effect::Entries | Effect::Enumerate => {
                let mut entry = Shape::list();
                entry.push(match function.effect {
                    Effect::Entries if !self.is_split_text(&subject) => self.any_key(&subject),
                    _ => untainted,
                });
                entry.push(self.element(&subject, call.span));
                Shape::list_of(entry.into()).into()
            }
            Effect::Assert => {
                let facts = &mut self.frame.environment.facts;
                *facts = facts.union(subject.proves(true));
                untainted
            }
            Effect::Quantify => {
                let element = self.element(&subject, call.span);
                let mut test = element.clone();
                if matches!(first.target, Target::Function(_) | Target::Method(..)) {
                    test = self.call(&self.implied_call(first.clone(), vec![test], call.span));
                }
                self.quantified(&self.lacking_each(&test, &element))
            }
            Effect::Found => {
                let found = subject
                    .shape
                    .as_ref()
                    .and_then(|it| it.field(Symbol::FOUND));
                found.cloned().unwrap_or_else(|| self.derived(call, 0))
            }
            Effect::Exit => {
                self.jump(|frame| frame.thrown.last_mut());
                untainted
            }
            Effect::List | Effect::Collect => self.collection(function.effect, call),
            Effect::Buffer => match call.positional().next().map(|it| &it.value) {
                Some(start) if !matches!(start.constant, Constant::Integer(_)) => {
                    let text = self.concatenate(std::slice::from_ref(start));
                    self.renamed(text, call)
                }
                _ => self.renamed(Constant::Text("".into()).into(), call),
            },
            Effect::Get => self.get(&subject, &rest, call.span),
            Effect::Append if subject.shape.is_none() && !subject.texts().is_empty() => {
                self.write(input, &rest)
            }
            Effect::Write => self.write(input, &rest),
            Effect::Append | Effect::Extend | Effect::Remove | Effect::Put | Effect::Absorb => {
                let result = self.mutate(function.effect, &mut subject, &rest, call);
                self.store_input(input, subject);
                match (function.effect, function.subject) {
                    // `Copy(to, from)` returns a status, and testing that proves nothing about
                    // `to`.
                    (Effect::Absorb, Some(_)) => self.derived(call, 0),
                    _ => result,
                }
            }
            Effect::Fill => {
                let mut filled = first.clone().tentative();
                let content = Value::tainted(subject.all_taints());
                match filled.shape {
                    Some(_) => super::collections::merge(&mut filled, &content),
                    None => filled = filled.with_taints(content.all_taints()),
                }
                let position = function.subject.map_or(0, |subject| subject + 1);
                self.store_input(call.positional().nth(position), filled);
                self.derived(call, 0)
            }
            Effect::Concatenate if subject.shape.is_some() => {
                let mut list = Shape::list();
                std::iter::once(&subject)
                    .chain(&rest)
                    .for_each(|it| self.extend(&mut list, it, call.span));
                list.into()
            }
            Effect::Concatenate => self.concatenate(&[&[subject], &rest[..]].concat()),
            // Java's `format` may take a locale first.
            Effect::Format
                if subject.texts().is_empty()
                    && !subject.is_followed()
                    && function.subject.is_some()
                    && first.text().is_some_and(|it| it.contains('%')) =>
            {
                self.format_call(first, &rest[1..], call)
            }
            Effect::Format => self.format_call(&subject, &rest, call),
            Effect::Join if rest.len() > 1 => self.derived(call, 0),
            Effect::Join if subject.shape.is_some() || first.text().is_some() => {
                self.join(first, &subject)
            }
            Effect::Join => self.join(&subject, first),
            Effect::Slice => self.slice(
                &subject,
                [
                    rest.first().unwrap_or(&null),
                    rest.get(1).unwrap_or(&null),
                    &null,
                ],
            ),
            Effect::Equals => {
                let test = self.equals(&subject, first);
                // It may ignore case, so only a match is certain.
                if test.truth() == Some(false) {
                    test.tentative()
                } else {
                    test
                }
            }
            Effect::Contains => self.contains(&subject, first),
            Effect::ContainsAny => self.contains_any(&subject, first),
            Effect::IndexOf => self.index_of(&subject, first),
            Effect::StartsWith => self.starts_with(&subject, first),
            Effect::EndsWith => self.ends_with(&subject, first),
            Effect::Capture if subject.text().is_none() => self.guessed(call),
            Effect::Search | Effect::Capture => {
                self.searched(call, &subject, first, MatchExtent::Anywhere)
            }
            Effect::MatchStart => self.searched(call, &subject, first, MatchExtent::Start),
            Effect::Regex => self.compiled(call, subject),
            Effect::Filter => self.filtered(call, subject),
            Effect::SearchedBy => self.searched(call, first, &subject, MatchExtent::Anywhere),
            Effect::MatchedBy => self.searched(call, first, &subject, MatchExtent::Whole),
            Effect::Match => self.matcher(call, &subject, first),
            Effect::GetField if first.text().is_some() || subject.shape.is_some() => {
                self.get(&subject, &rest, call.span)
            }
            Effect::GetField => self.guessed(&Call {
                receiver: input.cloned(),
                arguments: Vec::new(),
                ..call.clone()
            }),
            Effect::SetField => {
                self.put(
                    &mut subject,
                    first,
                    rest.get(1).cloned().unwrap_or_default(),
                    call.span,
                );
                self.store_input(input, subject);
                untainted
            }
            Effect::Import => match subject.text() {
                Some(name) => {
                    self.check_name(&subject, call.span);
                    self.import_named(name)
                }
                None => self.guessed(call),
            },
            Effect::Invoke => {
                let skipped = function.subject.map_or(0, |position| position + 1);
                let arguments = call.arguments.iter().skip(skipped).cloned().collect();
                self.call(&Call {
                    callee: subject,
                    callee_node: None,
                    receiver: None,
                    arguments,
                    ..call.clone()
                })
            }
            Effect::Bind => {
                let given = rest.get(usize::from(function.subject.is_none())..);
                super::partials::bind(subject, given.unwrap_or_default(), call)
            }
            Effect::Render => self.render(input, &rest, call),
            Effect::Include => self.include(call),
            Effect::Pick => self.pick(&subject, &rest, call),
            Effect::Setting => match first.text().map(|key| self.program.setting(key)) {
                None | Some([]) => self.get(&subject, &rest, call.span),
                Some(values) => Constant::choice(values.iter().map(|it| (*it).clone())).into(),
            },
        }
    }

    /// Decoding undoes sanitizers and guards: the result counts as new, unchecked data.
    fn unescape(&mut self, taint: &mut Taint, span: crate::Span) {
        if taint.safe == 0 || taint.safe == context::ALL {
            return;
        }
        taint.safe = 0;
        if taint.is_source() {
            taint.path = self.name_at(span);
            taint.key = taint.path;
        }
    }

    fn pick(&mut self, subject: &Value, keys: &[Value], call: &Call) -> Value {
        let lists = keys.iter().filter_map(|it| it.shape.as_ref());
        let keys = keys.iter().filter(|it| it.shape.is_none());
        let keys = keys.chain(lists.flat_map(|it| it.items()));
        let keys: Option<Vec<_>> = keys.map(|it| self.key_symbol(it)).collect();
        let Some(keys) = keys.filter(|it| !it.is_empty()) else {
            return self.derived(call, 0);
        };
        let mut map = Shape::default();
        for key in keys.into_iter().chain(call.keywords().map(|it| it.0)) {
            map.set_field(key, self.read_field(subject, key, call.span));
        }
        self.renamed(map.into(), call)
    }

    fn collection(&mut self, effect: Effect, call: &Call) -> Value {
        let mut list = Shape::list();
        let value = match (effect, call.positional().next()) {
            (Effect::Collect, Some(content))
                if !matches!(content.value.constant, Constant::Integer(_)) =>
            {
                let mut copy = Value::tainted(content.value.taints.clone());
                copy.edit().shape = content.value.shape.clone();
                copy
            }
            (Effect::Collect, _) => Shape::default().into(),
            _ => {
                for item in call.positional() {
                    let is_list = item.value.is_list();
                    match item.is_spread() || (is_list && call.arguments.len() == 1) {
                        true => self.extend(&mut list, &item.value, call.span),
                        false
                            if matches!(item.value.constant, Constant::Integer(_))
                                && call.arguments.len() == 1 => {}
                        false => list.push(item.value.clone()),
                    }
                }
                list.into()
            }
        };
        let mut value = self.renamed(value, call);
        for (keyword, field) in call.keywords() {
            value.edit_shape().set_field(keyword, field.clone());
        }
        value
    }

    fn write(&mut self, buffer: Option<&Input>, parts: &[Value]) -> Value {
        let before = buffer.map(|it| it.value.clone()).unwrap_or_default();
        let mut after = self
            .concatenate(&[std::slice::from_ref(&before), parts].concat())
            .tentative();
        let data = after.edit();
        (data.name, data.second_name) = (before.name, before.second_name);
        self.store_input(buffer, after.clone());
        after
    }

    /// Writes a changed input back. A chain such as `buffer.append(a).append(b)` changes its start.
    pub(super) fn store_input(&mut self, input: Option<&Input>, value: Value) {
        let Some(mut node) = input.and_then(|it| it.node) else {
            return;
        };
        let lowered = self.frame.file.lowered;
        let link = |node: NodeId| match lowered.node(node).op {
            Op::Call(callee, _) if let Op::Field(object, name) = lowered.node(callee).op => {
                Some((object, name))
            }
            _ => None,
        };
        let first_name = link(node).map(|it| it.1);
        while let Some((object, name)) = link(node)
            && Some(name) == first_name
            && !value.texts().is_empty()
            && self.spend(1)
        {
            node = object;
        }
        self.store(node, value);
    }

    fn renamed(&mut self, mut value: Value, call: &Call) -> Value {
        value.edit().name = self.names.result(call.callee.name);
        value
    }

    pub(super) fn result_of(&mut self, call: &Call, taints: Vec<Taint>) -> Value {
        let entry = self.names.entry(call.callee.name);
        let callee = if entry.called {
            self.names.member(call.callee.name, Symbol::CALL)
        } else {
            call.callee.name
        };
        let (name, second_name) = (
            self.names.result(callee),
            self.names.result(call.callee.second_name),
        );
        ValueData {
            name,
            second_name,
            taints,
            ..ValueData::default()
        }
        .into()
    }

    /// A result computed from the receiver and the arguments.
    fn derived(&mut self, call: &Call, guess: Flags) -> Value {
        let method = self.names.entry(call.callee.name).symbol;
        let mut taints = Vec::new();
        let mut add = |this: &mut Self, taint: Taint, flags| {
            let taint = Taint {
                flags: taint.flags | flags,
                ..taint
            };
            taint::insert(&mut taints, this.step_into(taint, method, true));
        };
        let receiver = call.receiver.as_ref().map_or(&call.callee, |it| &it.value);
        let entry = self.names.entry(receiver.name);
        let is_namespace = entry.resolved && !entry.called && receiver.taints.is_empty();
        // An unknown method of a project's object may return any one of its fields.
        let picks_field = guess != 0 && matches!(receiver.target, Target::Instance(_));
        for mut taint in receiver.all_taints().into_iter().filter(|_| !is_namespace) {
            if picks_field && taint.flags & FROM_FIELD != 0 {
                self.assume(&mut taint, COLLAPSED, method, call.span);
            }
            add(self, taint, 0);
        }
        for argument in &call.arguments {
            self.spend(argument.value.weight() / 4);
            argument.value.each_taint(&mut |taint| {
                let mut taint = *taint;
                self.assume(&mut taint, guess, method, call.span);
                add(self, taint, DERIVED);
            });
        }
        self.result_of(call, taints)
    }

    /// The result of an unknown function, which may contain its inputs and any other data.
    fn guessed(&mut self, call: &Call) -> Value {
        let mut result = self.derived(call, UNKNOWN_FUNCTION);
        if let Some(attribute) = self.attribute(call, &mut result) {
            return attribute;
        }
        // A method without arguments on a harmless value, such as a number, returns a harmless
        // value.
        let is_harmless = call.arguments.is_empty()
            && !result.taints.is_empty()
            && result.taints.iter().all(|it| it.safe == context::ALL);
        if !is_harmless && !result.taints.iter().any(Taint::is_raw) {
            let taint = self.unknown_taint(result.name, call.span);
            result = result.with_taints([taint]);
        }
        result
    }

    /// A library may call any function that it is given. The callback receives the data that the
    /// library's call would return.
    fn run_callbacks(&mut self, call: &Call, mut result: Value, transforms: bool) -> Value {
        for argument in &call.arguments {
            let is_inline = match argument.value.target {
                Target::Function(routine) => {
                    let is_inner = self.program.parent(routine) == Some(self.frame.routine);
                    if !is_inner || !self.program.name(routine).is_empty() {
                        self.escape(&argument.value);
                    }
                    is_inner && self.frame.function.kind != FunctionKind::TopLevel
                }
                Target::Method(..) => false,
                _ if transforms && argument.value.name != Name::NONE => true,
                _ => continue,
            };
            // Handlers at the top level are analysed after it, unless tainted data is passed to
            // them here.
            if !is_inline && !transforms && !result.is_followed() {
                continue;
            }
            let receiver = call.receiver.as_ref().map(|it| &it.value);
            let list = (receiver.into_iter().chain(transforms.then_some(&result)))
                .find(|it| it.is_list())
                .cloned();
            let given = match &list {
                Some(list) => vec![self.element(list, call.span)],
                None if transforms => vec![result.clone()],
                None if let Some(searched) = receiver.filter(|_| self.is_search(call)) => {
                    vec![self.element(searched, call.span); 3]
                }
                None => vec![Value::tainted(result.all_taints()); 3],
            };
            let mut returned =
                self.call(&self.implied_call(argument.value.clone(), given, call.span));
            if let Target::Function(routine) = argument.value.target {
                returned = returned.with_taints(self.passed_on(routine));
            }
            if transforms {
                return if list.is_some() {
                    Shape::list_of(returned).into()
                } else {
                    returned.tentative()
                };
            }
            result = match self.is_search(call) {
                true => self.searched_with(call, &returned, result),
                false => result.with_taints(returned.all_taints()),
            };
        }
        result
    }
}

/// A call's subject, and the positional arguments after it.
fn split<'c>(function: &Function, call: &'c Call) -> (Option<&'c Input>, Vec<Value>) {
    let mut positional = call.positional();
    let subject = match function.subject {
        Some(position) => positional.nth(position),
        None => call.receiver.as_ref(),
    };
    (subject, positional.map(|it| it.value.clone()).collect())
}
