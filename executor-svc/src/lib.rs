//! Glovebox's executor service (internal: no stable API).
