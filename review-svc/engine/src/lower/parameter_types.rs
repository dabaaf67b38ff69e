//! Gives parameters the types that `[[parameter]]` rules deduce from how they are used.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::LoweredFile;
use crate::ir::{Function, FunctionId, Identifier, Node, NodeId, Op, Operator, Slot};
use crate::rules::model::Parameter;

type Variable = (FunctionId, Slot);

/// `users` has the function that each resolved name is written in.
pub fn deduce_types(
    file: &mut LoweredFile,
    users: &FxHashMap<NodeId, FunctionId>,
    rules: &[Parameter],
) {
    if rules.is_empty() {
        return;
    }
    let uses = Uses::of(file, users);
    let mut deduced = Vec::new();
    for (index, function) in file.functions.iter().enumerate() {
        let id = FunctionId::new(index);
        let listed = function
            .parameters
            .iter()
            .skip(function.has_receiver.into());
        let slots: Vec<_> = listed.map(|it| it.slot).collect();
        for (position, &slot) in slots.iter().enumerate() {
            let next = slots.get(position + 1).map(|it| (id, *it));
            let fits = |rule: &&Parameter| uses.fits(rule, function, (id, slot), next);
            deduced.extend(
                rules
                    .iter()
                    .find(fits)
                    .map(|rule| (id, slot, &rule.taken_for)),
            );
        }
    }
    for (id, slot, name) in deduced {
        let span = file.functions[id.index()].span;
        let declared = name.as_ref().map(|name| {
            file.identifiers.push(name.as_str().into());
            let op = Op::Global(Identifier::new(file.identifiers.len() - 1));
            file.nodes.push(Node { op, span });
            NodeId::new(file.nodes.len() - 1)
        });
        file.functions[id.index()].variables[slot.index()].declared_type = declared;
    }
}

struct Uses<'a> {
    file: &'a LoweredFile,
    users: &'a FxHashMap<NodeId, FunctionId>,
    read: FxHashSet<(Variable, &'a str)>,
    called: FxHashSet<(Variable, &'a str)>,
    imports: FxHashMap<Variable, &'a str>,
    /// The temporaries that hold a variable while a pattern takes it apart.
    copies: FxHashMap<Variable, Variable>,
}

impl<'a> Uses<'a> {
    fn of(file: &'a LoweredFile, users: &'a FxHashMap<NodeId, FunctionId>) -> Self {
        let mut uses = Self {
            file,
            users,
            read: FxHashSet::default(),
            called: FxHashSet::default(),
            imports: FxHashMap::default(),
            copies: FxHashMap::default(),
        };
        for node in &file.nodes {
            match node.op {
                Op::Field(..) | Op::Index(..) => uses.read.extend(uses.member(&node.op)),
                Op::Call(callee, _) => uses.called.extend(uses.member(&file.node(callee).op)),
                Op::Assign(target, value) => uses.note_assignment(target, value),
                _ => {}
            }
        }
        uses
    }

    fn note_assignment(&mut self, target: NodeId, value: NodeId) {
        let file = self.file;
        match (&file.node(target).op, &file.node(value).op) {
            (_, Op::Import(import)) if let Some(variable) = self.variable(target) => {
                self.imports.insert(variable, file.identifier(import.name));
            }
            (_, _)
                if let (Some(copy), Some(original)) =
                    (self.variable(target), self.variable(value))
                    && self.name_of(copy).starts_with('<') =>
            {
                self.copies.insert(copy, original);
            }
            _ => {}
        }
    }

    fn variable(&self, node: NodeId) -> Option<Variable> {
        match &self.file.node(node).op {
            Op::Local(slot) => Some((*self.users.get(&node)?, *slot)),
            Op::Outer(owner, slot) => Some((*owner, *slot)),
            // A parameter with its default.
            Op::Binary(Operator::Or, operands) => self.variable(*operands.first()?),
            _ => None,
        }
    }

    fn member(&self, op: &Op) -> Option<(Variable, &'a str)> {
        let (object, name) = match *op {
            Op::Field(object, name) => (object, self.file.identifier(name)),
            Op::Index(object, key) if let Op::Text(key) = &self.file.node(key).op => {
                (object, &**key)
            }
            _ => return None,
        };
        let variable = self.variable(object)?;
        let is_field = matches!(op, Op::Field(..));
        let original = self.copies.get(&variable).copied();
        Some((original.or(is_field.then_some(variable))?, name))
    }

    fn name_of(&self, (owner, slot): Variable) -> &str {
        (self.file).identifier(self.file.functions[owner.index()].variables[slot.index()].name)
    }

    /// Whether a type is this member of an imported module, under any alias of the module.
    fn is_named(&self, declared: Option<NodeId>, name: &str) -> bool {
        let member = declared.and_then(|it| self.member(&self.file.node(it).op));
        let found = member.and_then(|(module, member)| Some((*self.imports.get(&module)?, member)));
        found.is_some() && found == name.rsplit_once('.')
    }

    fn fits(
        &self,
        rule: &Parameter,
        function: &Function,
        parameter: Variable,
        next: Option<Variable>,
    ) -> bool {
        let declared = function.variables[parameter.1.index()].declared_type;
        let uses = |set: &FxHashSet<(Variable, &str)>, variable, names: &[String]| {
            names.iter().any(|it| set.contains(&(variable, it)))
        };
        // A private function's callers are all known, so their arguments are used instead of a
        // guess.
        let is_helper = function.private && !self.file.identifier(function.name).is_empty();
        let has_type = match &rule.declared {
            Some(name) => self.is_named(declared, name),
            None => declared.is_none() && !is_helper,
        };
        has_type
            && (rule.returns.as_ref())
                .is_none_or(|it| self.is_named(function.returns.or(function.first_result), it))
            && (rule.reads.is_empty() || uses(&self.read, parameter, &rule.reads))
            && (rule.next_calls.is_empty()
                || next.is_some_and(|it| uses(&self.called, it, &rule.next_calls)))
    }
}
