//! The template front ends do not fail on any text. `cases/templates.txt` tests their findings.

use std::time::{Duration, Instant};

use glovebox_engine::{Budget, Language, RuleSet, Template};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::project::with_stack;

/// For each front end, a path and the pieces of its syntax, with `¦` between them.
const ENGINES: [(&str, &str); 18] = [
    (
        "a.html",
        "{{¦}}¦{%¦%}¦{#¦#}¦ if ¦ else ¦ endif ¦ for a in ¦ endfor ¦|safe¦|f:¦ macro m(¦ set ¦ include ¦ is ¦ not ¦ raw ¦ as ",
    ),
    (
        "a.twig",
        "{{ ¦ }}¦{% ¦ %}¦|raw¦ ? ¦ ~ ¦#{¦with ¦import ¦from ¦=>¦..",
    ),
    (
        "a.html.erb",
        "<%¦<%=¦<%==¦<%#¦<%%¦-%>¦%>¦ do |a|¦ end ¦ if ¦ else ¦raw ",
    ),
    ("a.ejs", "<%¦<%=¦<%-¦<%_¦_%>¦%>¦include(¦include ¦} else {"),
    (
        "a.blade.php",
        "{{¦}}¦{!!¦!!}¦{{--¦@¦@if(¦@else¦@endif¦@foreach(¦@each(¦@php¦@endphp¦<?php¦?>¦<x-a :¦$a",
    ),
    ("a.php", "<?php ¦<?=¦?>¦echo ¦ else: ¦if (a):"),
    (
        "a.jsp",
        "<%¦<%=¦<%@ ¦<%!¦<%--¦%>¦${¦\\$¦<c:out value=\"¦<c:if ¦</c:if>¦<t:a b=\"¦import=\"¦fn:a(",
    ),
    (
        "a.vue",
        "{{¦}}¦ v-html=\"¦ v-for=\"¦ :a=\"¦ @a=\"¦<b-c¦export default {¦computed: {¦data() { return {¦<script setup>",
    ),
    (
        "a.svelte",
        "{#if ¦{:else¦{/if}¦{@html ¦{#each ¦ as ¦{#await ¦<A b={¦export let ",
    ),
    (
        "a.component.html",
        "{{¦}}¦ [innerHTML]=\"¦ | safe¦ *ngFor=\"let a of ¦@for (¦@let ¦ (a)=\"",
    ),
    (
        "a.ts",
        "@Component({ template: `¦` })¦class A¦ [a]=\"¦template:",
    ),
    (
        "a.hbs",
        "{{¦}}¦{{{¦}}}¦{{#each ¦{{/¦{{else¦{{>¦{{!¦../¦ as |¦~¦\\{{",
    ),
    (
        "a.gohtml",
        "{{¦}}¦{{end}}¦{{range ¦{{template ¦$a := ¦ | ¦safe ¦index ¦dict ¦/*¦*/",
    ),
    (
        "b.html",
        " th:utext=\"¦ th:each=\"¦ th:replace=\"¦${¦*{¦@{¦[[¦]]¦[(¦)]¦::¦?",
    ),
    (
        "a.ftlh",
        "${¦<#if ¦<#list ¦ as ¦</#list>¦<#macro ¦<@a.b ¦<#assign ¦?no_esc¦!¦??¦<#--",
    ),
    (
        "a.pug",
        "\n  ¦\n    ¦p¦!=¦#{¦!{¦each a in ¦mixin ¦+a¦script.¦- ¦else¦: ¦&attributes(",
    ),
    (
        "a.haml",
        "\n  ¦\n    ¦%p¦!=¦#{¦- ¦- case ¦- when ¦- else¦:javascript¦ => ¦-#",
    ),
    ("a.slim", "\n  ¦\n    ¦p¦==¦#{¦#{{¦- ¦| ¦javascript:¦: ¦ a="),
];

const COMMON: &str = "<script>¦</script>¦<a href=\"¦<p ¦<!--¦>¦<¦\"¦'¦`¦(¦)¦[¦]¦{¦}¦a¦1¦.¦,¦=¦:¦/¦\\¦ ¦\n¦é¦\u{2003}";

fn deadline() -> Instant {
    Instant::now() + Duration::from_secs(600)
}

#[test]
fn no_text_makes_a_front_end_panic_or_point_outside_the_file() {
    let rules = RuleSet::builtin();
    for (path, syntax) in ENGINES {
        let pieces: Vec<_> = [syntax, syntax, COMMON]
            .iter()
            .flat_map(|it| it.split('¦'))
            .collect();
        let check = |pieces: Vec<&str>| {
            let text = pieces.concat();
            let Some(template) = Template::read(path, &text) else {
                return Ok(());
            };
            prop_assert!(template.scripts().is_none_or(|it| it.len() == text.len()));
            let lowered = template.lower(path, &rules, deadline()).unwrap();
            prop_assert!(lowered.fault.is_none_or(|at| text.is_char_boundary(at)));
            let files: Vec<_> = lowered.files.iter().collect();
            for finding in glovebox_engine::solve(&files, &rules, Budget::default()).findings {
                let steps = finding.trace.iter().map(|it| &it.location);
                for location in steps.chain([&finding.location]) {
                    prop_assert!(text.get(location.span.range()).is_some());
                }
            }
            Ok(())
        };
        let outcome = with_stack(|| {
            let config = Config {
                rng_seed: RngSeed::Fixed(14),
                failure_persistence: None,
                ..Config::default()
            };
            let texts = prop::collection::vec(prop::sample::select(pieces.clone()), 0..24);
            TestRunner::new(config)
                .run(&texts, check)
                .map_err(|it| it.to_string())
        });
        assert_eq!(outcome, Ok(()), "{path}");
    }
}

fn fault<'a>(path: &str, text: &'a str) -> Option<&'a str> {
    let template = Template::read(path, text).unwrap();
    let lowered = with_stack(|| template.lower(path, &RuleSet::builtin(), deadline()));
    lowered.unwrap().fault.map(|at| &text[at..])
}

#[test]
fn what_is_not_understood_is_pointed_at() {
    assert_eq!(fault("a.twig", "{{ a }} {{ b + }}"), Some("{{ b + }}"));
    assert_eq!(fault("a.ejs", "<%= a %> <%= b"), Some("= b"));
    assert!(fault("a.html.erb", "<% if a %>").is_some());
    assert_eq!(fault("a.html.erb", "<% if a %><% end %>"), None);
}

#[test]
fn tags_that_never_end_or_nest_without_end_are_faults() {
    for opener in ["{{ '", "{% ", "{# "] {
        assert!(fault("a.twig", &opener.repeat(200_000)).is_some());
    }
    let deep = format!("{{{{ {}a{} }}}}", "(".repeat(500), ")".repeat(500));
    assert!(fault("a.twig", &deep).is_some());
}

#[test]
fn the_engine_is_told_by_name_and_by_syntax() {
    let cases = [
        (
            "templates/a.html",
            "{% if a %}{% endif %}",
            Some(Language::Python),
        ),
        ("views/a.html", "{{ a }}", Some(Language::JavaScript)),
        ("a.html", "{{ .Title }}", Some(Language::Go)),
        ("a.html", "<p th:text=\"${a}\">", Some(Language::Java)),
        ("a.html", "<p>Hello</p>", None),
        ("a.html", "<p ng-if=\"a\">{{ a }}</p>", None),
        ("nginx.conf.j2", "<p>{{ a }}", None),
        ("chart/templates/_helpers.tpl", "{{ .Values.a }}", None),
        ("app/views/a/b.json.erb", "<%= a %>", None),
        ("templates/emails/a.html", "{{ a|safe }}", None),
    ];
    for (path, text, language) in cases {
        let found = Template::read(path, text).and_then(|it| it.language());
        assert_eq!(found, language, "{path}: {text}");
    }
}

#[test]
fn code_that_looks_like_a_tag_stays_in_a_page_s_script() {
    let page = "<script>a = {{ b|f(1) }};{{ run() }}</script>";
    let template = Template::read("a.html", page).unwrap();
    assert_eq!(
        template.scripts().unwrap().trim(),
        ";a = ____________;{{ run() }}"
    );
}
