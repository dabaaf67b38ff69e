//! What a name, an import, a method or a field refers to.

mod callees;
mod classes;
mod extensions;
mod fields;
mod modules;
mod overloads;

pub use self::callees::Callee;
