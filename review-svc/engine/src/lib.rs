//! Glovebox's intermediate form, data-flow analysis and rules (internal: no stable API).
