//! The controls that filter the page.

use std::{collections::BTreeMap, fmt::Write};

use glovebox_common::pb::Finding;

use super::escape::text;
use crate::{item::Item, outline::Outline, words};

/// The path filter. It stays hidden until the script that it needs has run.
const BY_PATH: &str = "<search hidden><label for=\"path\">Path</label>\n\
    <input type=\"search\" id=\"path\" placeholder=\"Part of a path\" spellcheck=\"false\">\n\
    <output></output></search>\n";

pub struct Filters([Group; 4]);

/// One group of check boxes. Values become numbers in class names, so no text reaches the CSS.
struct Group {
    title: &'static str,
    value_of: fn(&Finding) -> &str,
    /// Each value with its number and its count of findings.
    values: BTreeMap<String, (usize, usize)>,
}

impl Filters {
    pub fn new(outline: &Outline) -> Self {
        let findings = outline.findings();
        let group = |title, value_of: fn(&Finding) -> &str| {
            let mut values = BTreeMap::new();
            for (_, finding) in &findings {
                let next = values.len();
                let value = value_of(finding).to_owned();
                values.entry(value).or_insert((next, 0)).1 += 1;
            }
            Group {
                title,
                value_of,
                values,
            }
        };
        Self([
            group("Severity", |finding| words::severity(finding)),
            group("Category", |finding| words::category(finding)),
            group("Confidence", |finding| words::confidence(finding)),
            group("Rule", |finding| &finding.rule_id),
        ])
    }

    /// The ids of the check boxes that hide `finding`.
    pub fn classes(&self, finding: &Finding) -> String {
        self.0.each_ref().map(|it| it.class(finding)).join(" ")
    }

    /// The ids of the check boxes that hide every finding of `item`.
    pub fn shared_classes(&self, item: &Item) -> String {
        let shared = self.0.iter().filter(|group| {
            let value = (group.value_of)(item.finding);
            item.findings().all(|it| (group.value_of)(it) == value)
        });
        Vec::from_iter(shared.map(|group| group.class(item.finding))).join(" ")
    }

    pub fn style(&self) -> String {
        self.0.iter().map(Group::style).collect()
    }

    pub fn controls(&self) -> String {
        BY_PATH.to_owned() + &self.0.each_ref().map(Group::controls).concat()
    }
}

impl Group {
    fn class(&self, finding: &Finding) -> String {
        let (number, _) = self.values[(self.value_of)(finding)];
        format!("{}{number}", self.title)
    }

    fn style(&self) -> String {
        let hide = |number| {
            let name = format!("{}{number}", self.title);
            format!("nav:has(#{name}:not(:checked)) ~ main .{name} {{ display: none; }}\n")
        };
        (0..self.values.len()).map(hide).collect()
    }

    fn controls(&self) -> String {
        if self.values.is_empty() {
            return String::new();
        }
        let mut values: Vec<_> = self.values.iter().collect();
        values.sort_by_key(|(_, (number, _))| number);
        let mut html = format!("<fieldset><legend>{}</legend>\n", self.title);
        for (value, (number, count)) in values {
            let _ = writeln!(
                html,
                "<label><input type=\"checkbox\" id=\"{}{number}\" checked> \
                 <span>{}</span> <small>{count}</small></label>",
                self.title,
                text(value)
            );
        }
        html + "</fieldset>\n"
    }
}
