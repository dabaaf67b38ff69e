//! The replicas that the configured addresses stand for, and the connections to each.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use parking_lot::Mutex;
use tokio::time::Instant;
use tonic::{Status, transport::Channel};

use super::rejection::Rejection;
use crate::dial::{CONNECT_TIMEOUT, Dialer};

const RESOLVE_INTERVAL: Duration = Duration::from_secs(5);
/// How long a replica that rejected a call is tried last.
const AVOID_FOR: Duration = Duration::from_secs(2);
/// The time that the failed attempt took, times this factor, is added to [`AVOID_FOR`]. A host that
/// is down costs a whole connect timeout each time, and so is seldom tried.
const AVOID_FACTOR: u32 = 10;
/// A TCP balancer spreads connections, not calls, so concurrent calls open up to this many.
const CONNECTIONS_PER_ADDRESS: usize = 6;

pub(super) struct Members {
    dialers: Vec<Dialer>,
    resolved: tokio::sync::Mutex<Resolved>,
    /// The executors that hold this client's sessions and snapshots.
    owners: Mutex<Vec<std::sync::Weak<Member>>>,
    /// Rotates the list, so that idle replicas take turns. It starts at a random value, so that
    /// clients that make only one call are spread too.
    rotation: AtomicUsize,
}

#[derive(Default)]
struct Resolved {
    members: Vec<Arc<Member>>,
    /// Each configured name for which no replica is known, with the cause.
    unknown: Vec<(String, Status)>,
    at: Option<Instant>,
}

pub(super) struct Member {
    /// `None` for a channel that was handed in, which cannot be opened again.
    dialer: Option<Dialer>,
    state: Mutex<MemberState>,
}

#[derive(Default)]
struct MemberState {
    slots: [Slot; CONNECTIONS_PER_ADDRESS],
    avoid_until: Option<Instant>,
}

#[derive(Default)]
struct Slot {
    channel: Option<Channel>,
    calls: usize,
}

/// One connection to one replica.
pub(super) struct Link {
    pub(super) channel: Channel,
    member: Arc<Member>,
    slot: usize,
    pub(super) load: Option<Arc<Load>>,
}

/// Counts a call against its connection until dropped.
pub(super) struct Load(Arc<Member>, usize);

impl Members {
    pub(super) fn new(dialers: Vec<Dialer>) -> Self {
        Self {
            dialers,
            resolved: Default::default(),
            owners: Default::default(),
            rotation: AtomicUsize::new(fastrand::usize(..)),
        }
    }

    pub(super) fn fixed(channel: Channel) -> Self {
        let mut state = MemberState::default();
        for slot in &mut state.slots {
            slot.channel = Some(channel.clone());
        }
        let mut members = Self::new(Vec::new());
        members.resolved.get_mut().members = vec![Arc::new(Member {
            dialer: None,
            state: state.into(),
        })];
        members
    }

    /// Every replica, the least busy first. Those that recently rejected a call come last.
    pub(super) async fn by_preference(&self) -> Result<Vec<Arc<Member>>, Rejection> {
        let mut resolved = self.resolved.lock().await;
        let all_avoided = resolved.members.iter().all(|member| member.rank().0);
        let stale = resolved.at.is_none_or(|at| at.elapsed() > RESOLVE_INTERVAL);
        if !self.dialers.is_empty() && (stale || all_avoided) {
            *resolved = self.resolve(&resolved.members).await?;
        }
        let mut members = resolved.members.clone();
        drop(resolved);
        let rotation = self.rotation.fetch_add(1, Ordering::Relaxed);
        let count = members.len().max(1);
        members.rotate_left(rotation % count);
        members.sort_by_cached_key(|member| member.rank());
        Ok(members)
    }

    /// The configured names that [`Self::by_preference`] had to leave out, with the causes.
    pub(super) async fn unknown(&self) -> Vec<(String, Status)> {
        self.resolved.lock().await.unknown.clone()
    }

    /// A connection to the executor that reported `address` as its own. Unless `address` is one of
    /// the configured addresses, the executor's certificate must be valid for the first configured
    /// name, as every replica's is.
    pub(super) fn link_to(&self, address: &str) -> Option<Link> {
        let listed = self
            .dialers
            .iter()
            .find(|dialer| dialer.address() == address);
        let dialer = listed
            .or(self.dialers.first())
            .filter(|_| !address.is_empty())?;
        let mut owners = self.owners.lock();
        owners.retain(|owner| owner.strong_count() > 0);
        let known = owners
            .iter()
            .filter_map(|owner| owner.upgrade())
            .find(|owner| owner.is_at(address));
        let owner = known.unwrap_or_else(|| {
            let owner = Member::new(dialer.via(address.to_owned()));
            owners.push(Arc::downgrade(&owner));
            owner
        });
        Some(owner.link().detached())
    }

    /// Resolves each configured name. A name that fails to resolve keeps its previous replicas.
    async fn resolve(&self, known: &[Arc<Member>]) -> Result<Resolved, Rejection> {
        let (mut members, mut failure) = (Vec::<Arc<Member>>::new(), None);
        let mut unknown = Vec::new();
        for dialer in &self.dialers {
            let lookup =
                tokio::time::timeout(CONNECT_TIMEOUT, tokio::net::lookup_host(dialer.address()));
            let sockets = match lookup.await.unwrap_or_else(|elapsed| Err(elapsed.into())) {
                Ok(sockets) => sockets,
                Err(cause) => {
                    let rejection = Rejection::unreachable(dialer.label(), cause);
                    let before = members.len();
                    members.extend(
                        known
                            .iter()
                            .filter(|member| member.label() == dialer.label())
                            .cloned(),
                    );
                    if members.len() == before {
                        unknown.push((dialer.label().to_owned(), rejection.status.clone()));
                    }
                    failure = Some(rejection);
                    continue;
                }
            };
            // A host with an address of each family is one replica, not two.
            let mut sockets: Vec<_> = sockets.collect();
            let both = sockets.iter().any(|s| s.is_ipv4()) && sockets.iter().any(|s| s.is_ipv6());
            let addresses: Vec<String> = if both && sockets.len() == 2 {
                vec![dialer.address().to_owned()]
            } else {
                sockets.sort();
                sockets.iter().map(ToString::to_string).collect()
            };
            for address in addresses {
                if !members.iter().any(|member| member.is_at(&address)) {
                    let old = known.iter().find(|member| member.is_at(&address)).cloned();
                    members.push(old.unwrap_or_else(|| Member::new(dialer.via(address))));
                }
            }
        }
        match failure {
            Some(failure) if members.is_empty() => Err(failure),
            _ => Ok(Resolved {
                members,
                unknown,
                at: Some(Instant::now()),
            }),
        }
    }
}

impl Member {
    fn new(dialer: Dialer) -> Arc<Self> {
        Arc::new(Self {
            dialer: Some(dialer),
            state: Default::default(),
        })
    }

    /// The connection with the fewest calls, counted as having one more.
    pub(super) fn link(self: &Arc<Self>) -> Link {
        let mut state = self.state.lock();
        let slots = state.slots.iter_mut().enumerate();
        let (index, slot) = slots
            .min_by_key(|(_, slot)| slot.calls)
            .expect("there are slots");
        slot.calls += 1;
        let open = || {
            self.dialer
                .as_ref()
                .expect("a fixed channel is never dropped")
                .connect_lazy()
        };
        Link {
            channel: slot.channel.get_or_insert_with(open).clone(),
            member: self.clone(),
            slot: index,
            load: Some(Arc::new(Load(self.clone(), index))),
        }
    }

    fn rank(&self) -> (bool, usize) {
        let state = self.state.lock();
        let avoided = state
            .avoid_until
            .is_some_and(|until| Instant::now() < until);
        (avoided, state.slots.iter().map(|slot| slot.calls).sum())
    }

    fn is_at(&self, address: &str) -> bool {
        self.dialer
            .as_ref()
            .is_some_and(|dialer| dialer.address() == address)
    }

    pub(super) fn address(&self) -> &str {
        self.dialer.as_ref().map_or("the service", Dialer::address)
    }

    fn label(&self) -> &str {
        self.dialer.as_ref().map_or("the service", Dialer::label)
    }
}

impl Link {
    pub(super) fn label(&self) -> &str {
        self.member.label()
    }

    /// The same connection, not counted as a call, for storing.
    pub(super) fn detached(&self) -> Self {
        Self {
            channel: self.channel.clone(),
            member: self.member.clone(),
            slot: self.slot,
            load: None,
        }
    }

    /// The same connection, counted as having one more call.
    pub(super) fn loaded(&self) -> Self {
        self.member.state.lock().slots[self.slot].calls += 1;
        Self {
            load: Some(Arc::new(Load(self.member.clone(), self.slot))),
            ..self.detached()
        }
    }

    /// A new connection to the same replica. It serves no other call unless it is [kept](Self::keep).
    pub(super) fn reopened(&self) -> Option<Self> {
        Some(Self {
            channel: self.member.dialer.as_ref()?.connect_lazy(),
            ..self.loaded()
        })
    }

    pub(super) fn keep(&self) {
        self.member.state.lock().slots[self.slot].channel = Some(self.channel.clone());
    }

    pub(super) fn same_member(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.member, &other.member)
    }

    /// Prefers other replicas for a while, and stops using this connection. Behind a TCP balancer,
    /// only a new connection can reach another replica.
    pub(super) fn avoid(&self, wasted: Duration) {
        let mut state = self.member.state.lock();
        state.avoid_until =
            Some(Instant::now() + AVOID_FOR + AVOID_FACTOR * wasted.min(CONNECT_TIMEOUT));
        if self.member.dialer.is_some() {
            state.slots[self.slot].channel = None;
        }
    }
}

impl Drop for Load {
    fn drop(&mut self) {
        self.0.state.lock().slots[self.1].calls -= 1;
    }
}
