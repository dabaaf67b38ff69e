//! Where each known session and snapshot is.

use std::collections::HashMap;

use parking_lot::Mutex;

use super::{members::Link, resource::Resource};

/// Past this many, the least recently used route is forgotten. A call that needs it then asks each
/// replica.
const MAX_REMEMBERED: usize = 10_000;

#[derive(Default)]
pub(super) struct Routes(Mutex<HashMap<Resource, Route>>);

struct Route {
    links: Vec<Link>,
    used: std::time::Instant,
}

impl Routes {
    /// The connections that may reach the resource's executor, best first.
    pub(super) fn owners(&self, resource: &Resource) -> Vec<Link> {
        let mut routes = self.0.lock();
        let Some(route) = routes.get_mut(resource) else {
            return Vec::new();
        };
        route.used = std::time::Instant::now();
        route.links.iter().map(Link::loaded).collect()
    }

    pub(super) fn remember(&self, resource: &Resource, links: Vec<Link>) {
        let mut routes = self.0.lock();
        if routes.len() >= MAX_REMEMBERED
            && let Some(oldest) = routes.values().map(|route| route.used).min()
        {
            routes.retain(|_, route| route.used != oldest);
        }
        routes.insert(
            resource.clone(),
            Route {
                links,
                used: std::time::Instant::now(),
            },
        );
    }

    /// Notes that `link` led to the resource, so that it is tried first from now on.
    pub(super) fn found_at(&self, resource: &Resource, link: &Link) {
        let known = self
            .0
            .lock()
            .remove(resource)
            .map(|route| route.links)
            .unwrap_or_default();
        let others = known.into_iter().filter(|other| !other.same_member(link));
        self.remember(
            resource,
            [link.detached()].into_iter().chain(others).collect(),
        );
    }

    pub(super) fn forget(&self, resource: &Resource) {
        self.0.lock().remove(resource);
    }
}
