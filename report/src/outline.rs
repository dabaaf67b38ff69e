//! A response arranged in the order that every report uses: security first, quality last.

use std::{collections::HashMap, sync::LazyLock};

use glovebox_common::pb::{Finding, ReviewResponse, Rule, Summary};

use crate::{
    finding::{importance, is_about_suppression, is_quality},
    item::{Item, items},
    source::{NoSources, Sources, Texts},
};

pub struct Outline<'a> {
    pub response: &'a ReviewResponse,
    /// Most severe first.
    pub security: Vec<Item<'a>>,
    pub quality: Vec<Item<'a>>,
    texts: Texts<'a>,
    no_texts: Texts<'a>,
    rules: HashMap<&'a str, &'a Rule>,
}

impl<'a> Outline<'a> {
    pub fn new(response: &'a ReviewResponse, rules: &'a [Rule], sources: &'a dyn Sources) -> Self {
        let (quality, security) = items(&response.findings)
            .into_iter()
            .partition(|item| is_quality(item.finding));
        Self {
            response,
            security,
            quality,
            texts: Texts::new(sources, &response.files),
            no_texts: Texts::new(&NoSources, &[]),
            rules: rules.iter().map(|rule| (rule.id.as_str(), rule)).collect(),
        }
    }

    /// Every finding with its item, the most important finding first.
    pub fn findings(&self) -> Vec<(&Item<'a>, &'a Finding)> {
        let items = self.security.iter().chain(&self.quality);
        let pairs = items.flat_map(|item| item.findings().map(move |finding| (item, finding)));
        let mut pairs: Vec<_> = pairs.collect();
        pairs.sort_by_key(|(_, finding)| importance(finding));
        pairs
    }

    /// The quality items about suppression comments that have no effect, and the rest.
    pub fn split_quality(&self) -> (&[Item<'a>], &[Item<'a>]) {
        let first = |item: &Item| is_about_suppression(item.finding);
        self.quality.split_at(self.quality.partition_point(first))
    }

    pub fn rule(&self, finding: &Finding) -> Option<&'a Rule> {
        self.rules.get(finding.rule_id.as_str()).copied()
    }

    /// The source text that may be quoted for `finding`. There is none for a finding in an old
    /// commit.
    pub fn texts(&self, finding: &Finding) -> &Texts<'a> {
        match finding.only_in_history {
            true => &self.no_texts,
            false => &self.texts,
        }
    }

    /// A response with no summary has not passed.
    pub fn summary(&self) -> &'a Summary {
        static MISSING: LazyLock<Summary> = LazyLock::new(Summary::default);
        self.response.summary.as_ref().unwrap_or(&MISSING)
    }
}
