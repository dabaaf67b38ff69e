//! Chooses among the fixes that the lowering prepared, now that callees and data are known.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::reporter::Reporter;
use crate::ir::{Candidate, Evidence, Flaw, NodeId, Op, PageOutput, Passing};
use crate::lower::fixes::has_tag;
use crate::lower::fixes::library::{LIBRARIES, Library};
use crate::solve::domain::taint::{ASSUMED, BUILT, STORED};
use crate::solve::domain::{Event, Name, SinkReport};
use crate::{Confidence, Edit, Finding, Language, Location, LoweredFile, Span};

/// The reviewer drops any fix with more edits than this.
const MAXIMUM_EDITS: usize = 16;

/// The fix for each rule's id and location. All the flows into a location share it.
pub(super) struct Fixes<'a>(BTreeMap<(&'a str, Location), Vec<Edit>>);

impl Fixes<'_> {
    pub fn attach(&self, findings: &mut [Finding]) {
        for finding in findings.iter_mut().filter(|it| it.fix.is_empty()) {
            let key = (&*finding.rule_id, finding.location.clone());
            finding.fix = self.0.get(&key).cloned().unwrap_or_default();
        }
    }
}

struct FixChooser<'r, 'a> {
    reporter: &'r Reporter<'a>,
    /// Whether the project turns its template engine's escaping off.
    escapes_nothing: bool,
    /// The names of the modules that the project imports, with `.` between their parts.
    imports: Option<FxHashSet<String>>,
    /// For each file looked at so far, the names that it assigns HTML markup to.
    given_markup: FxHashMap<u32, FxHashSet<&'a str>>,
}

impl<'a> Reporter<'a> {
    pub(super) fn choose_fixes(&self, reports: &[SinkReport]) -> Fixes<'a> {
        let model = self.model;
        let rule_of = |it: &SinkReport| &*model.rules[model.sinks[it.site.sink].rule].id;
        let mut by_location = BTreeMap::<_, Vec<_>>::new();
        for report in reports
            .iter()
            .filter(|it| !self.lowered(it.location.file).fixes.is_empty())
        {
            let key = (report.location.file, report.location.span, rule_of(report));
            by_location.entry(key).or_default().push(report);
        }
        let mut chooser = FixChooser {
            reporter: self,
            escapes_nothing: reports
                .iter()
                .any(|it| rule_of(it).ends_with(".autoescape-off")),
            imports: None,
            given_markup: FxHashMap::default(),
        };
        let chosen = by_location
            .into_iter()
            .filter_map(|((file, span, rule), flows)| {
                let (lowered, flaw) = (self.lowered(file), Flaw::of_rule(rule)?);
                let mut candidates = lowered.fixes.iter();
                let found = candidates
                    .find(|it| it.flaw == flaw && is_at(it, span) && chooser.fits(it, &flows))?;
                let edits = found.edits.iter().map(|(span, replacement)| Edit {
                    location: Location {
                        path: lowered.path.clone(),
                        span: *span,
                    },
                    replacement: replacement.clone(),
                });
                Some((
                    (rule, self.finding_location(flows[0].location)),
                    edits.collect(),
                ))
            });
        Fixes(chosen.collect())
    }

    fn lowered(&self, file: u32) -> &'a LoweredFile {
        self.index.files[file as usize].lowered
    }
}

fn is_at(candidate: &Candidate, span: Span) -> bool {
    match candidate.evidence {
        Evidence::Shown(_) => {
            candidate.place.start <= span.start && span.end <= candidate.place.end
        }
        _ => candidate.place == span,
    }
}

impl FixChooser<'_, '_> {
    fn fits(&mut self, candidate: &Candidate, flows: &[&SinkReport]) -> bool {
        let is_followed = |it: &&&SinkReport| {
            it.confidence > Confidence::Low && it.taint.is_some_and(|it| it.is_source())
        };
        let followed: Vec<_> = flows.iter().filter(is_followed).collect();
        let library = candidate.library.map(|it| &LIBRARIES.all[it]);
        // A finding that is reported at a helper's caller is not at the library's call, so it gets
        // no fix.
        candidate.edits.len() <= MAXIMUM_EDITS
            && flows.iter().all(|it| it.site.location == it.location)
            && library.is_none_or(|library| {
                let is_declared = candidate
                    .declared
                    .as_ref()
                    .is_some_and(|it| self.is_call_of(library, it));
                is_declared
                    || flows
                        .iter()
                        .all(|it| self.is_call_of(library, &self.full_name(it.site.name)))
            })
            && match &candidate.evidence {
                Evidence::Any => true,
                Evidence::Followed => !followed.is_empty(),
                Evidence::Direct => {
                    !followed.is_empty() && followed.iter().all(|it| self.is_direct(it))
                }
                Evidence::Shown(shown) => {
                    !followed.is_empty() && followed.iter().all(|it| self.is_text(shown, it))
                }
            }
    }

    fn is_direct(&self, flow: &SinkReport) -> bool {
        flow.taint.is_some_and(|taint| {
            let steps = self.reporter.traces.steps(taint.trace);
            let crosses = |it: &Event| matches!(it, Event::ReturnedBy(_) | Event::PassedTo(_));
            taint.flags & STORED == 0 && !steps.iter().any(|it| crosses(&it.1))
        })
    }

    fn full_name(&self, name: Name) -> String {
        let names = &self.reporter.names;
        let segments = names.segments(name).into_iter();
        let segments = segments.map(|it| {
            format!(
                "{}{}",
                names.word(it.symbol),
                if it.called { "()" } else { "" }
            )
        });
        segments.collect::<Vec<_>>().join(".")
    }

    fn is_call_of(&mut self, library: &Library, name: &str) -> bool {
        if library
            .unless_imported
            .iter()
            .any(|it| self.is_imported(it))
        {
            return false;
        } else if library
            .resolved
            .as_ref()
            .is_some_and(|it| it.is_match(name))
        {
            return true;
        } else if !library
            .unresolved
            .as_ref()
            .is_some_and(|it| it.is_match(name))
        {
            return false;
        }
        let drivers = LIBRARIES
            .drivers
            .get(&library.language)
            .into_iter()
            .flatten();
        let used: Vec<_> = drivers.filter(|it| self.is_imported(it)).collect();
        // An object from another library is not the driver's. In Go, every driver is used through
        // `database/sql`.
        let root = name.split(['.', '(']).next().unwrap_or_default();
        let is_foreign = library.language != Language::Go && self.is_imported(root);
        !used.is_empty()
            && !is_foreign
            && used.iter().all(|it| library.drivers.contains(it))
            && (!library.wraps || used.contains(&&library.drivers[0]))
    }

    /// Whether some file imports this module, or one inside it.
    fn is_imported(&mut self, module: &str) -> bool {
        let imports = self.imports.get_or_insert_with(|| {
            let files = self.reporter.index.files.iter().map(|it| it.lowered);
            let names =
                files.flat_map(|file| file.imports.iter().map(|it| file.identifier(it.name)));
            let mut all = FxHashSet::default();
            for name in names
                .collect::<FxHashSet<_>>()
                .into_iter()
                .map(|it| it.replace('/', "."))
            {
                all.extend(name.match_indices('.').map(|it| name[..it.0].to_owned()));
                all.insert(name);
            }
            all
        });
        imports.contains(&module.replace('/', "."))
    }

    /// Whether the flow carries a user's plain text, so that escaping it cannot break intended
    /// markup.
    fn is_text(&mut self, shown: &PageOutput, flow: &SinkReport) -> bool {
        let (reporter, Some(taint)) = (self.reporter, flow.taint) else {
            return false;
        };
        let is_template = reporter.lowered(flow.location.file).template.is_some();
        // A database or an API may well hold rich text.
        let may_be_rich = taint.flags & STORED != 0 || flow.confidence < Confidence::High;
        if taint.flags & ASSUMED != 0
            || (may_be_rich && !shown.has_plain_name)
            || (taint.flags & BUILT != 0 && !shown.is_in_text)
            || (is_template && self.escapes_nothing)
        {
            return false;
        }
        let steps = reporter.traces.steps(taint.trace);
        let mut names = vec![&*shown.name];
        for (_, event) in &steps {
            match event {
                Event::Assigned(name) => {
                    names.push(reporter.names.word(*name).trim_start_matches('$'))
                }
                // The other function may have wrapped it in markup.
                Event::ReturnedBy(_) | Event::PassedTo(_) if shown.is_in_text => return false,
                _ => {}
            }
        }
        let mut files = steps.iter().map(|it| it.0.file).chain([flow.location.file]);
        !files.any(|file| {
            let given = self.given_markup.entry(file);
            let given = given.or_insert_with(|| names_given_markup(reporter.lowered(file)));
            names.iter().any(|it| given.contains(it))
        })
    }
}

/// The variables, fields, keys and keywords whose value, somewhere in the file, has a tag in it.
fn names_given_markup(file: &LoweredFile) -> FxHashSet<&str> {
    let tags = file
        .nodes
        .iter()
        .filter(|it| matches!(&it.op, Op::Text(text) if has_tag(text)));
    let mut tags: Vec<_> = tags.map(|it| it.span.start).collect();
    tags.sort_unstable();
    let has_markup = |value: NodeId| {
        let span = file.node(value).span;
        let first = tags.get(tags.partition_point(|it| *it < span.start));
        first.is_some_and(|it| *it < span.end)
    };
    let mut names = FxHashSet::default();
    for node in &file.nodes {
        match &node.op {
            Op::Assign(target, value) if has_markup(*value) => names.extend(name_of(file, *target)),
            Op::Map(entries) => {
                let keys = entries.iter().filter(|it| has_markup(it.1));
                names.extend(keys.filter_map(|it| name_of(file, it.0?)));
            }
            Op::Call(_, arguments) => {
                names.extend(arguments.iter().filter_map(|it| match it.passing {
                    Passing::Keyword(name) if has_markup(it.value) => Some(file.identifier(name)),
                    _ => None,
                }))
            }
            _ => {}
        }
    }
    names
        .iter()
        .map(|it| it.trim_start_matches(['$', '@']))
        .collect()
}

fn name_of(file: &LoweredFile, id: NodeId) -> Option<&str> {
    let node = file.node(id);
    let name = match &node.op {
        Op::Text(text) => return Some(text),
        Op::Index(_, key) => return name_of(file, *key),
        Op::Field(_, name) | Op::Member(_, name) | Op::Free(name) => *name,
        Op::Outer(function, slot) => {
            file.functions[function.index()]
                .variables
                .get(slot.index())?
                .name
        }
        Op::Local(slot) => {
            let holds = |it: &&crate::ir::Function| {
                it.span.start <= node.span.start && node.span.end <= it.span.end
            };
            let function = file
                .functions
                .iter()
                .rfind(holds)
                .or(file.functions.first())?;
            function.variables.get(slot.index())?.name
        }
        _ => return None,
    };
    Some(file.identifier(name))
}
