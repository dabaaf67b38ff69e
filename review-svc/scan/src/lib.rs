//! Glovebox's decoding, secret, hidden-text and quality checks (internal: no stable API).
