//! What an item says besides the finding that it shows in full: its other findings and its other
//! flows, a line for each. All text here is already [`visible`].

use glovebox_common::pb::{Confidence, Finding, Location};

use crate::{
    escape::visible,
    finding::located,
    item::{Item, OtherFlow},
    words,
};

/// The limits of a brief listing. Flows of low confidence are added only until it has
/// [`BRIEF_FLOWS`].
const BRIEF_FINDINGS: usize = 10;
const BRIEF_UNTRUSTED_FLOWS: usize = 20;
const BRIEF_FLOWS: usize = 3;
/// Flows that are named within a message.
const FLOWS_IN_A_SENTENCE: usize = 5;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    Brief,
    Whole,
}

pub struct Listing<'a> {
    /// As in `12 findings have this cause`. It holds nothing from the reviewed code.
    pub title: String,
    pub entries: Vec<Entry<'a>>,
    /// How many entries are left out that [`Extent::Whole`] would list.
    pub cut: usize,
    /// How many flows the reviewer counted without sending them.
    unlisted: usize,
}

pub struct Entry<'a> {
    pub location: &'a Location,
    pub place: String,
    pub text: String,
    /// `None` for a flow.
    pub finding: Option<&'a Finding>,
}

impl Listing<'_> {
    /// The title and the entries, as lines of plain text.
    pub fn plain_lines(&self) -> Vec<String> {
        let entries = self.entries.iter();
        let entries = entries.map(|entry| format!("- {}: {}", entry.place, entry.text));
        std::iter::once(self.title.clone()).chain(entries).collect()
    }

    /// The closing line about flows that the reviewer counted without sending them.
    pub fn unlisted(&self) -> Option<String> {
        let number = self.unlisted;
        (number > 0).then(|| format!("and {number} more that the reviewer only counted"))
    }

    /// The lines after the entries, in a report that has no way to show more.
    pub fn closing(&self) -> impl Iterator<Item = String> + use<> {
        let cut = (self.cut > 0).then(|| format!("and {} more", self.cut));
        cut.into_iter().chain(self.unlisted())
    }
}

pub fn other_findings<'a>(item: &Item<'a>, extent: Extent) -> Option<Listing<'a>> {
    let shown = match extent {
        Extent::Brief => item.others.len().min(BRIEF_FINDINGS),
        Extent::Whole => item.others.len(),
    };
    let entry = |finding: &&'a Finding| {
        let (severity, rule) = (words::severity(finding), visible(&finding.rule_id));
        let text = format!("{severity} {rule}{}", confidence_note(finding.confidence()));
        Entry {
            location: located(&finding.location),
            place: words::place_of(finding),
            text: words::with_refused_suppression(finding, text),
            finding: Some(finding),
        }
    };
    (!item.others.is_empty()).then(|| Listing {
        title: format!("{} findings have this cause", item.others.len() + 1),
        entries: item.others[..shown].iter().map(entry).collect(),
        cut: item.others.len() - shown,
        unlisted: 0,
    })
}

pub fn other_flows<'a>(item: &Item<'a>, extent: Extent) -> Option<Listing<'a>> {
    let (flows, unlisted) = (item.other_flows(), item.unlisted_flows());
    let untrusted = flows.partition_point(OtherFlow::is_untrusted);
    let shown = match extent {
        Extent::Brief => (untrusted.clamp(BRIEF_FLOWS, BRIEF_UNTRUSTED_FLOWS)).min(flows.len()),
        Extent::Whole => flows.len(),
    };
    let total = flows.len() + unlisted;
    let mut title = words::count(total, "other flow");
    if untrusted == total {
        title += " with untrusted data";
    } else if untrusted > 0 {
        let unknown = untrusted == flows.len();
        let bound = if unknown { "at least " } else { "" };
        title += &format!(", {bound}{untrusted} with untrusted data");
    }
    (total > 0).then(|| Listing {
        title,
        entries: flows[..shown].iter().map(flow_entry).collect(),
        cut: flows.len() - shown,
        unlisted,
    })
}

pub fn both<'a>(item: &Item<'a>, extent: Extent) -> impl Iterator<Item = Listing<'a>> + use<'a> {
    let listings = [other_findings(item, extent), other_flows(item, extent)];
    listings.into_iter().flatten()
}

/// The message of the item's finding and the titles of its listings, for a list of one line each.
pub fn counted_message(item: &Item) -> String {
    let titles: Vec<String> = both(item, Extent::Brief).map(|it| it.title).collect();
    match titles.is_empty() {
        true => words::message(item.finding),
        false => format!("{} ({})", words::message(item.finding), titles.join("; ")),
    }
}

/// The message of one finding, extended with its cause and other flows, for formats in which each
/// finding has only a message.
pub fn message_in_item(item: &Item, finding: &Finding) -> String {
    let mut rest = String::new();
    if !std::ptr::eq(item.finding, finding) {
        let first = words::place_of(item.finding);
        rest += &format!(" It has the same cause as the finding at {first}.");
    } else if let Some(listing) = other_findings(item, Extent::Brief) {
        rest += &format!(" {}.", listing.title);
    }
    let alone = Item {
        finding,
        others: Vec::new(),
    };
    if let Some(listing) = other_flows(&alone, Extent::Brief) {
        let named = listing.entries.iter().take(FLOWS_IN_A_SENTENCE);
        let mut places: Vec<&str> = named.map(|entry| entry.place.as_str()).collect();
        let is_all = places.len() == listing.entries.len() && listing.closing().next().is_none();
        places.extend((!is_all).then_some("more in the JSON report"));
        if let Some(step) = finding.trace.first() {
            let source = words::place(located(&step.location));
            rest += &format!(" Its data comes from {source}.");
        }
        rest += &format!(" It has {}: {}.", listing.title, places.join(", "));
    }
    let message = words::message_in_file(finding);
    let needs_stop = !rest.is_empty() && !message.ends_with('.');
    message + if needs_stop { "." } else { "" } + &rest
}

fn flow_entry<'a>(flow: &OtherFlow<'a>) -> Entry<'a> {
    let mut text = match flow.source {
        Some(step) if located(&step.location) != flow.location => {
            let source = words::place(located(&step.location));
            format!("from {source}: {}", words::sentence(&step.message))
        }
        Some(step) => words::sentence(&step.message),
        None => "hands data on".to_owned(),
    };
    let reached = flow
        .reaches
        .filter(|it| located(&it.location) != flow.location);
    text.extend(reached.map(|finding| format!(", and reaches {}", words::place_of(finding))));
    Entry {
        location: flow.location,
        place: words::place(flow.location),
        text: text + confidence_note(flow.confidence),
        finding: None,
    }
}

fn confidence_note(confidence: Confidence) -> &'static str {
    match confidence {
        Confidence::Low => " (low confidence)",
        _ => "",
    }
}
