//! The ways in which code uses a name, for the warnings about custom rules that match nothing.

use super::role::Role;

/// A set of the bits below.
pub type Uses = u16;

pub const READ: Uses = 1;
/// It is read, and is a function of the project.
pub const READ_DEFINITION: Uses = 2;
pub const CALLED: Uses = 4;
/// It is called, and its code is in the project.
pub const CALLED_DEFINITION: Uses = 8;
/// It is a function or a class of the project, used or not.
pub const DEFINED: Uses = 16;

/// The uses of a name to which a pattern with this role applies. A pattern that starts with `*.` is
/// a guess, and does not apply to the project's own functions unless it is a sanitizer or a guard.
pub fn applies_to(role: Role, is_anchored: bool) -> Uses {
    let calls = match is_anchored {
        true => CALLED | CALLED_DEFINITION,
        false => CALLED,
    };
    match role {
        Role::CallSink(_)
        | Role::CalledSource(_)
        | Role::PassedTo(_)
        | Role::Function(_)
        | Role::Replacement(_)
        | Role::Callback(_)
        | Role::Action(_) => calls,
        Role::Source(_) | Role::Storage(_) | Role::ReadAction(_) => calls | READ,
        Role::AssignSink(_) | Role::Constant(_) => READ,
        _ => !DEFINED,
    }
}
