//! Renders a Glovebox review in each report format (internal: no stable API).
