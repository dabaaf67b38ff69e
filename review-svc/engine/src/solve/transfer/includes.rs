//! The variables that a PHP file shares with the files that it includes.
//!
//! The includer writes its tainted variables to the store of the included file's [`INCLUDED`]
//! variable, and the included file starts from that store. The includer then reads back the file's
//! final variables. Variables that a file does not mention pass through it inside [`INCLUDED`].

use super::call_site::Call;
use super::interpreter::Interpreter;
use crate::Span;
use crate::ir::{INCLUDED, Slot};
use crate::solve::domain::{Event, HOLE, Routine, Shape, Symbol, Taint, Target, Value};
use crate::solve::models::vocabulary::WORDS;

/// If a path has more possible values than this, its next part counts as unknown.
const MAXIMUM_PATHS: usize = 16;

type Variables = Vec<(Symbol, Value)>;

impl Interpreter<'_, '_> {
    /// The call's arguments are the parts of the path.
    pub(super) fn include(&mut self, call: &Call) -> Value {
        let scripts = self.scripts(call);
        if !scripts.is_empty() {
            let variables = self.current_variables();
            for &script in &scripts {
                self.give_variables(script, &variables, call.span);
                self.take_variables(script, scripts.len() == 1);
            }
        }
        self.untainted.clone()
    }

    /// The views of this name that are plain PHP files.
    pub(super) fn view_scripts(&self, name: &str) -> Vec<Routine> {
        let is_view = |path: &str| {
            path.split('/')
                .any(|it| WORDS.template_roots.has_in_any_case(it))
        };
        (self.program).scripts(name, &self.frame.file.lowered.path, is_view)
    }

    /// Such a view has a variable for each key of its context.
    pub(super) fn render_script(&mut self, script: Routine, context: &Value, span: Span) {
        let named = fields(context).map(|(key, value)| {
            let name = format!("${}", self.names.word(*key));
            (self.names.symbol(&name), value.clone())
        });
        let variables: Variables = named.collect();
        self.give_variables(script, &variables, span);
    }

    fn scripts(&mut self, call: &Call) -> Vec<Routine> {
        let (mut paths, unknown) = (vec![String::new()], [HOLE.to_string().into()]);
        for part in &call.arguments {
            let texts = match part.value.texts() {
                texts @ [_, ..] if texts.len() * paths.len() <= MAXIMUM_PATHS => texts,
                _ => &unknown,
            };
            let longer = |path: &String| texts.iter().map(|it| format!("{path}{it}")).collect();
            paths = paths.iter().flat_map::<Vec<_>, _>(longer).collect();
            if !self.spend(paths.iter().map(|it| it.len() / 64).sum()) {
                return Vec::new();
            }
        }
        let includer = &self.frame.file.lowered.path;
        let ends = paths.iter().filter_map(|it| known_end(it));
        let named = |end: &str| {
            let has_name = |path: &str| path.rsplit('/').next() == end.rsplit('/').next();
            self.program.scripts(end, includer, has_name)
        };
        let mut scripts: Vec<_> = ends.flat_map(named).collect();
        scripts.retain(|it| *it != self.frame.file.top_level);
        scripts.sort_unstable();
        scripts.dedup();
        scripts
    }

    /// The names of a routine's variables, in the order of their slots.
    fn variable_names(&mut self, routine: Routine) -> Vec<Symbol> {
        let (program, file) = (self.program, self.program.file(routine).lowered);
        let variables = &program.function(routine).variables;
        self.spend(variables.len() / 8);
        let symbols = (self.names).symbols_of(program.file_number(routine), &file.identifiers);
        let names = variables.iter().map(|it| symbols[it.name.index()]);
        names.collect()
    }

    /// The variables that hold data, with those that only pass through this file.
    fn current_variables(&mut self) -> Variables {
        let names = self.variable_names(self.frame.routine);
        let environment = &self.frame.environment;
        let held = (0..).map(Slot).zip(names).filter_map(|(slot, name)| {
            let value = environment.get(slot).filter(|it| it.is_followed())?;
            Some((name, environment.facts.apply(value.clone(), self.names)))
        });
        let held = held.collect();
        self.unpacked(held)
    }

    /// Expands [`INCLUDED`] into separate variables, and drops names that are not PHP variables.
    fn unpacked(&self, all: Variables) -> Variables {
        let mut variables = Vec::new();
        for (name, value) in all {
            match &**self.names.word(name) {
                INCLUDED => variables.extend(fields(&value).cloned()),
                word if word.starts_with('$') => variables.push((name, value)),
                _ => {}
            }
        }
        variables
    }

    fn give_variables(&mut self, script: Routine, variables: &Variables, span: Span) {
        let (mut given, location) = (Shape::default(), self.location(span));
        for (name, value) in variables {
            let data = value.only(&|it| it.is_parameter() || self.is_confident_source(it));
            self.spend(data.weight());
            if data.is_tainted() {
                let event = Event::Given(*name);
                let step =
                    &mut |it: &mut Taint| it.trace = self.traces.step(it.trace, location, event);
                given.set_field(*name, data.map_taints(step));
            }
        }
        if !given.is_empty() {
            self.store_variable(script, INCLUDED_SLOT, given.into());
        }
    }

    /// Starts the current top level with what its includers have given it.
    pub(super) fn receive_variables(&mut self) {
        let routine = self.frame.routine;
        if self.frame.file.lowered.is_script()
            && let Some(given) = self.with_writes(routine, INCLUDED_SLOT, None)
        {
            self.set_variables(fields(&given).cloned().collect(), |_| false);
        }
    }

    /// `is_certain` says that this file, and no other, is included.
    fn take_variables(&mut self, script: Routine, is_certain: bool) {
        let (theirs, is_top) = (
            self.variable_names(script),
            self.frame.function.parent.is_none(),
        );
        // Most includes in a function only load definitions. Avoid depending on the whole file for
        // those.
        let ours = self.variable_names(self.frame.routine);
        let ours: rustc_hash::FxHashSet<_> = ours.into_iter().collect();
        if !is_top && !theirs.iter().any(|it| ours.contains(it)) {
            return;
        }
        let Some(summary) = self.summary_of(script) else {
            return;
        };
        let ended = summary.variables.iter();
        let ended = ended.map(|(slot, value)| (theirs[slot.index()], value.clone()));
        let (mut taken, mut replaced) = (Vec::new(), rustc_hash::FxHashSet::default());
        for (name, value) in self.unpacked(ended.collect()) {
            self.spend(value.weight());
            // Drop the data that the file received, since it may have come from another includer.
            let is_given = |taint: &Taint| {
                let steps = taint.is_source().then(|| self.traces.steps(taint.trace));
                (steps.iter().flatten()).any(|it| matches!(it.1, Event::Given(_)))
            };
            let is_kept = value.any_taint(&|it| it.safe == 0 && is_given(it));
            replaced.extend((is_certain && is_top && !is_kept && !value.optional).then_some(name));
            let mut own = value.retain_taints(&|it| !is_given(it)).tentative();
            own.edit().module_variable = None;
            taken.push((name, own));
        }
        self.set_variables(taken, |name| replaced.contains(&name));
        if is_certain {
            let facts = &mut self.frame.environment.facts;
            *facts = facts.union(&summary.facts);
        }
    }

    /// Joins each value into the variable of that name. If `replaces` says so, it overwrites a
    /// tainted variable instead.
    fn set_variables(&mut self, variables: Variables, replaces: impl Fn(Symbol) -> bool) {
        let names = self.variable_names(self.frame.routine).into_iter();
        let slots: rustc_hash::FxHashMap<_, _> = names.zip((0..).map(Slot)).collect();
        let has_rest = slots.contains_key(&self.names.symbol(INCLUDED));
        let environment = &mut self.frame.environment;
        for (name, value) in variables {
            let is_of_use = value.has_source() || matches!(value.target, Target::Instance(_));
            if let Some(&slot) = slots.get(&name) {
                let before = environment.get(slot);
                let before = before.filter(|it| !(it.has_source() && replaces(name)));
                let after = before.map_or(value.clone(), |it| it.join(&value));
                environment.set(slot, Some(after));
            } else if has_rest && is_of_use {
                let mut rest = environment.get(INCLUDED_SLOT).cloned().unwrap_or_default();
                let before = rest.shape.as_ref().and_then(|it| it.field(name));
                let after = before.map_or(value.clone(), |it| it.join(&value));
                rest.edit_shape().set_field(name, after.optional(true));
                environment.set(INCLUDED_SLOT, Some(rest));
            }
        }
    }
}

/// [`INCLUDED`] is a top level's first variable.
const INCLUDED_SLOT: Slot = Slot(0);

fn fields(map: &Value) -> impl Iterator<Item = &(Symbol, Value)> {
    map.shape.iter().flat_map(|it| it.fields())
}

/// The part of a path after its last unknown part. `None` for a path such as `plugins/…/index.php`,
/// whose end would match too many files.
fn known_end(path: &str) -> Option<&str> {
    let (start, end) = path.rsplit_once(HOLE).unwrap_or(("", path));
    let is_vague = start.contains(char::is_alphabetic) && !end.trim_matches('/').contains('/');
    (!is_vague).then_some(end)
}
