//! Finds the variables that only give a name to a function, a class or an import.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::LoweredFile;
use crate::ir::{FunctionId, FunctionKind, NodeId, Op, Slot};

/// The function that each use of a variable is in.
type Users = FxHashMap<NodeId, FunctionId>;

/// The longest path from an import that counts as a definition.
const MAXIMUM_PATH: usize = 24;

/// Sets [`crate::ir::Variable::definition`].
pub fn record(file: &mut LoweredFile, users: &Users) {
    let assignments = file.nodes.iter().filter_map(|node| match node.op {
        Op::Assign(target, value) => Some((target, value)),
        _ => None,
    });
    let assignments: Vec<_> = assignments.collect();
    let given_fields = assignments
        .iter()
        .filter_map(|it| match file.node(it.0).op {
            Op::Field(object, _) => variable(file, users, object),
            _ => None,
        });
    let given_fields: FxHashSet<_> = given_fields.collect();
    for (target, value) in assignments {
        let Some((owner, slot)) = variable(file, users, target) else {
            continue;
        };
        let is_definition = match file.node(value).op {
            // A function whose fields are assigned is also an object, so its module must run first.
            Op::Define(id) if file.functions[id.index()].kind != FunctionKind::Class => {
                !given_fields.contains(&(owner, slot))
            }
            Op::Define(_) => true,
            _ => is_declared_path(file, users, value),
        };
        let is_exports = owner == FunctionId(0) && file.exports == Some(slot);
        let variable = &mut file.functions[owner.index()].variables[slot.index()];
        if is_definition && variable.assignments == 1 && !variable.assigned_by_inner && !is_exports
        {
            variable.definition = Some(value);
        }
    }
}

fn variable(file: &LoweredFile, users: &Users, node: NodeId) -> Option<(FunctionId, Slot)> {
    match file.node(node).op {
        Op::Local(slot) => Some((*users.get(&node)?, slot)),
        Op::Outer(owner, slot) => Some((owner, slot)),
        _ => None,
    }
}

/// Whether the node is an import, a member of one, or another name for a definition.
fn is_declared_path(file: &LoweredFile, users: &Users, start: NodeId) -> bool {
    let (mut node, mut is_member) = (start, false);
    for _ in 0..MAXIMUM_PATH {
        node = match file.node(node).op {
            Op::Import(_) => return true,
            Op::Define(_) => return !is_member,
            Op::Field(object, _) => {
                is_member = true;
                object
            }
            Op::Index(object, key) if matches!(file.node(key).op, Op::Text(_)) => {
                is_member = true;
                object
            }
            // Inside a function, a module's member may have changed since the import.
            _ if users.get(&node) != Some(&FunctionId(0)) && is_member => return false,
            _ => match variable(file, users, node).and_then(|(owner, slot)| {
                file.functions[owner.index()].variables[slot.index()].definition
            }) {
                Some(definition) => definition,
                None => return false,
            },
        };
    }
    false
}
