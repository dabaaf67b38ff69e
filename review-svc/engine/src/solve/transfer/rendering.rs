//! Joins a template to the code that renders it.

use super::call_site::{Call, Input};
use super::collections::merge;
use super::interpreter::Interpreter;
use super::resolve::Callee;
use crate::ir::{Passing, Slot};
use crate::solve::domain::{HOLE, Shape, Symbol, Value};
use crate::solve::models::vocabulary::WORDS;

impl Interpreter<'_, '_> {
    /// Renders a template. Its outputs are checked as sinks inside it, so the resulting page is not
    /// tainted.
    pub(super) fn render(&mut self, name: Option<&Input>, rest: &[Value], call: &Call) -> Value {
        let is_name = |it: &(Symbol, &Value)| WORDS.template_keys.has(self.names.word(it.0));
        let keyword = call.keywords().find(is_name);
        let positional = name.map(|it| &it.value).filter(|it| !it.texts().is_empty());
        let (name, taken) = match (positional, keyword) {
            (Some(name), _) => (name, Symbol::EMPTY),
            (None, Some((keyword, name))) => (name, keyword),
            (None, None) => return self.result_of(call, Vec::new()),
        };
        let renderer = &self.frame.file.lowered.path;
        let mut templates: Vec<_> = (name.texts().iter())
            // Match only the text after the last unknown part, which may be a theme's folder.
            .filter_map(|it| it.rsplit(HOLE).next())
            .flat_map(|it| match self.program.templates(it, renderer) {
                none if none.is_empty() => self.view_scripts(it),
                found => found,
            })
            .collect();
        templates.sort_unstable();
        templates.dedup();
        if !templates.is_empty() {
            let context = self.context(rest, taken, call);
            let mut inner =
                self.implied_call(self.untainted.clone(), vec![context.clone()], call.span);
            inner.receiver = Some(Input::new(self.renderer(call), call.span, None));
            for template in templates {
                match self.program.parent(template) {
                    Some(_) => {
                        self.called.push(self.program.key(template));
                        self.reach_sinks_of(Callee::from(template), &inner);
                    }
                    None => self.render_script(template, &context, call.span),
                }
            }
        }
        self.result_of(call, Vec::new())
    }

    /// The variables that a template is given. `taken` is the keyword that named it.
    fn context(&mut self, positional: &[Value], taken: Symbol, call: &Call) -> Value {
        let mut maps: Vec<_> = positional.to_vec();
        let mut named = Shape::default();
        for Input {
            value,
            keyword,
            passing,
            ..
        } in &call.arguments
        {
            let is_context = WORDS.context_keys.has(self.names.word(*keyword));
            if is_context || *passing == Passing::SpreadKeywords {
                maps.push(value.clone());
            } else if *keyword != Symbol::EMPTY && *keyword != taken {
                named.set_field(*keyword, value.clone());
            }
        }
        maps.extend((!named.is_empty()).then(|| named.into()));
        let merged = maps.into_iter().reduce(|mut all, more| {
            merge(&mut all, &more);
            all
        });
        merged.unwrap_or_else(|| Shape::default().into())
    }

    /// The receiver of the method that contains the call.
    fn renderer(&mut self, call: &Call) -> Value {
        let program = self.program;
        let mut around = program.enclosing(self.frame.routine);
        match around.find(|it| program.function(*it).has_receiver) {
            Some(method) => self.read_outer(method, Slot(0), call.span),
            None => self.untainted.clone(),
        }
    }
}
