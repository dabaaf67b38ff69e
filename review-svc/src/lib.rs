//! Glovebox's reviewer service (internal: no stable API).
