//! Reviews pull requests on code hosts with Glovebox (internal: no stable API).
