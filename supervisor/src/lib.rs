//! PID 1 of every Glovebox sandbox, and its frame format (internal: no stable API).
