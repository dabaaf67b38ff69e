//! Lexical scopes: which declaration each name refers to.

use rustc_hash::FxHashMap;

use crate::LoweredFile;
use crate::ir::{FunctionId, FunctionKind, Identifier, NodeId, Op, Slot, Variable};

pub struct Scopes {
    /// Whether a local variable is visible only after its declaration, as in Java, and not in
    /// its whole scope, as in Python.
    pub declare_before_use: bool,
    all: Vec<Scope>,
    current: usize,
    references: Vec<(NodeId, usize)>,
}

struct Scope {
    parent: Option<usize>,
    function: FunctionId,
    names: FxHashMap<Identifier, Binding>,
}

#[derive(Clone, Copy)]
enum Binding {
    /// A variable, and the first node that comes after its declaration.
    Variable(Slot, NodeId),
    /// Assigning this name here declares nothing: `global` and `nonlocal`.
    Outside,
}

impl Scopes {
    pub fn new() -> Self {
        let mut scopes = Self {
            declare_before_use: false,
            all: Vec::new(),
            current: 0,
            references: Vec::new(),
        };
        scopes.enter_function(FunctionId(0));
        scopes
    }

    pub fn function(&self) -> FunctionId {
        self.all[self.current].function
    }

    pub fn enter_block(&mut self) {
        self.enter_function(self.function());
    }

    pub fn enter_function(&mut self, function: FunctionId) {
        self.all.push(Scope {
            parent: (!self.all.is_empty()).then_some(self.current),
            function,
            names: FxHashMap::default(),
        });
        self.current = self.all.len() - 1;
    }

    pub fn leave(&mut self) {
        self.current = self.all[self.current].parent.unwrap_or(0);
    }

    pub fn refer(&mut self, node: NodeId) {
        self.references.push((node, self.current));
    }

    /// The variable that a name refers to here, among those declared so far.
    pub fn find(&self, name: Identifier) -> Option<(FunctionId, Slot)> {
        let mut chain = std::iter::successors(Some(&self.all[self.current]), |scope| {
            scope.parent.map(|parent| &self.all[parent])
        });
        chain.find_map(|scope| match scope.names.get(&name)? {
            Binding::Variable(slot, _) => Some((scope.function, *slot)),
            Binding::Outside => None,
        })
    }

    /// Makes later declarations of `name` in this scope refer to an enclosing one.
    pub fn declare_outside(&mut self, name: Identifier) {
        if self.current != 0 {
            self.all[self.current].names.insert(name, Binding::Outside);
        }
    }

    pub fn declare(&mut self, name: Identifier, file: &mut LoweredFile) -> (FunctionId, Slot) {
        self.declare_in(self.current, name, file)
    }

    pub fn declare_top_level(&mut self, name: Identifier, file: &mut LoweredFile) -> Slot {
        self.declare_in(0, name, file).1
    }

    /// Declares a variable for the whole of the current function, as JavaScript's `var` does.
    pub fn declare_in_function(&mut self, name: Identifier, file: &mut LoweredFile) {
        let mut scope = self.current;
        while let Some(parent) = self.all[scope].parent
            && self.all[parent].function == self.function()
        {
            scope = parent;
        }
        self.declare_in(scope, name, file);
    }

    fn declare_in(
        &mut self,
        scope: usize,
        name: Identifier,
        file: &mut LoweredFile,
    ) -> (FunctionId, Slot) {
        let function = self.all[scope].function;
        let known = self.all[scope].names.get(&name).copied();
        if let Some(Binding::Variable(slot, _)) = known {
            return (function, slot);
        }
        let variables = &mut file.functions[function.index()].variables;
        let slot = Slot::new(variables.len());
        variables.push(Variable {
            name,
            ..Variable::default()
        });
        if known.is_none() {
            let binding = Binding::Variable(slot, NodeId::new(file.nodes.len()));
            self.all[scope].names.insert(name, binding);
        }
        (function, slot)
    }

    /// Rewrites every name that has a declaration, and notes how each variable is used.
    /// Returns the function that each such name is written in.
    pub fn resolve(&self, file: &mut LoweredFile) -> FxHashMap<NodeId, FunctionId> {
        let mut users = FxHashMap::default();
        for &(node, scope) in &self.references {
            if let Op::Free(name) = file.node(node).op
                && let Some(op) = self.look_up(name, node, scope, file)
            {
                if let Op::Outer(owner, slot) = op {
                    file.functions[owner.index()].variables[slot.index()].captured = true;
                }
                file.nodes[node.index()].op = op;
                users.insert(node, self.all[scope].function);
            }
        }
        let mut targets: Vec<NodeId> = (file.nodes.iter())
            .filter_map(|node| match node.op {
                Op::Assign(target, _) => Some(target),
                _ => None,
            })
            .collect();
        while let Some(target) = targets.pop() {
            match &file.node(target).op {
                Op::List(items) => targets.extend(items.iter().map(|item| item.value)),
                Op::Map(entries) => targets.extend(entries.iter().map(|entry| entry.1)),
                _ => note_assignment(file, target, &users),
            }
        }
        users
    }

    fn look_up(
        &self,
        name: Identifier,
        node: NodeId,
        from: usize,
        file: &LoweredFile,
    ) -> Option<Op> {
        let user = self.all[from].function;
        let chain = std::iter::successors(Some(&self.all[from]), |scope| {
            scope.parent.map(|parent| &self.all[parent])
        });
        for scope in chain {
            let Some(&Binding::Variable(slot, since)) = scope.names.get(&name) else {
                continue;
            };
            let is_class = file.functions[scope.function.index()].kind == FunctionKind::Class;
            if self.declare_before_use && since > node && !is_class && scope.parent.is_some() {
                continue;
            }
            if scope.function == user {
                return Some(Op::Local(slot));
            } else if !is_class {
                return Some(Op::Outer(scope.function, slot));
            } else if file.implicit_receiver {
                return Some(Op::Member(scope.function, name));
            }
        }
        None
    }
}

fn note_assignment(file: &mut LoweredFile, target: NodeId, users: &FxHashMap<NodeId, FunctionId>) {
    let (base, field) = match file.node(target).op {
        Op::Field(object, field) => (object, Some(field)),
        _ => (target, None),
    };
    let Some(&user) = users.get(&base) else {
        return;
    };
    let (owner, slot) = match file.node(base).op {
        Op::Local(slot) => (user, slot),
        Op::Outer(owner, slot) => (owner, slot),
        Op::Member(_, name) if field.is_none() => {
            return file.functions[user.index()].stored_fields.push(name);
        }
        _ => return,
    };
    let function = &mut file.functions[owner.index()];
    match field {
        Some(field) if function.has_receiver && slot.0 == 0 => function.stored_fields.push(field),
        Some(_) => {}
        None => {
            let variable = &mut function.variables[slot.index()];
            variable.assignments = variable.assignments.saturating_add(1);
            variable.assigned_by_inner |= owner != user;
        }
    }
}
