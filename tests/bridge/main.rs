//! `glovebox-bridge` with a real reviewer: against a real Gitea, and against stand-ins for GitHub
//! and GitLab. Everything listens on loopback.

mod causes;
mod faults;
mod gitea;
mod gitlab;
mod harness;
mod hosts;
mod merge_queue;
#[path = "../review_cli/project.rs"]
mod project;
mod stand_in;
#[path = "../support/mod.rs"]
mod support;
mod tls;
mod webhooks;
