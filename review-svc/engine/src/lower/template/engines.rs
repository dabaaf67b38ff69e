//! Picks the front end for a file, from its name and its content.

use super::page::Page;
use super::slices::has_any;
use super::{
    angular, blade, erb_ejs, freemarker, go, haml, handlebars, jinja, jsp, pug, slim, svelte,
    thymeleaf, vue,
};

pub type FrontEnd = fn(&mut Page);

/// Inner extensions that show that a template's output is not HTML, as in `report.csv.erb`.
const OTHER_FORMATS: [&str; 33] = [
    "atom",
    "cfg",
    "conf",
    "css",
    "csv",
    "env",
    "go",
    "ics",
    "ini",
    "java",
    "js",
    "json",
    "jsx",
    "markdown",
    "md",
    "php",
    "properties",
    "py",
    "rb",
    "rss",
    "scss",
    "service",
    "sh",
    "sql",
    "text",
    "toml",
    "ts",
    "tsv",
    "tsx",
    "txt",
    "xml",
    "yaml",
    "yml",
];

/// Tags that tell HTML from XML and from other text.
const HTML_SIGNS: [&str; 16] = [
    "<div", "<p>", "<p ", "<a ", "<span", "<html", "<li>", "<td", "<h1", "<h2", "<h3", "<script",
    "<input", "<form", "<meta ", "<b>",
];

pub fn front_end(path: &str, text: &str) -> Option<FrontEnd> {
    let path = path.to_ascii_lowercase();
    let (directory, name) = path.rsplit_once('/').unwrap_or(("", &path));
    let (stem, extension) = name.rsplit_once('.')?;
    let format = stem.rsplit_once('.').map_or("", |it| it.1);
    let is_page = !OTHER_FORMATS.contains(&format) && !is_mail(directory, stem);
    let is_html = || matches!(format, "html" | "htm") || has_any(text, &HTML_SIGNS);
    Some(match extension {
        "vue" => vue::read,
        "svelte" => svelte::read,
        "ts" if text.contains("@Component(") && text.contains("template:") => angular::read_inline,
        "html" if format == "component" => angular::read,
        "html" | "htm" | "xhtml" => by_syntax(text).filter(|_| is_page).unwrap_or(read_static),
        "php" if format == "blade" && is_page => blade::read,
        "php" | "phtml" if has_script(text) => blade::read_scripts,
        _ if !is_page => return None,
        "erb" if format == "turbo_stream" || is_html() || is_view(directory) => erb_ejs::read_erb,
        "rhtml" => erb_ejs::read_erb,
        "ejs" => erb_ejs::read_ejs,
        "jsp" | "jspf" | "jspx" | "tagx" => jsp::read,
        "tag" if text.contains("<%") => jsp::read,
        "twig" => jinja::read_twig,
        "njk" | "nunjucks" | "swig" => jinja::read_nunjucks,
        "jinja" | "jinja2" | "j2" | "djhtml" if is_html() => jinja::read,
        "hbs" | "handlebars" => handlebars::read,
        "mustache" if is_html() => handlebars::read,
        "gohtml" => go::read,
        "tmpl" | "tpl" | "gotmpl" if is_html() && go::is_written_in(text) => go::read,
        "ftlh" => freemarker::read,
        "ftl" if is_html() && has_any(text, &["${", "<#", "<@"]) => freemarker::read,
        "cshtml" | "razor" => super::razor::read,
        "pug" | "jade" => pug::read,
        "haml" => haml::read,
        "slim" if !name.starts_with("dockerfile") => slim::read,
        _ => return None,
    })
}

/// The engine of a file that is named as plain HTML.
fn by_syntax(text: &str) -> Option<FrontEnd> {
    Some(match () {
        () if has_any(text, &[" th:", "\tth:", ":th=", " data-th-"]) => thymeleaf::read,
        () if text.contains("{%") && text.contains("%}") => jinja::read,
        () if go::is_written_in(text) => go::read,
        () if has_any(text, &["{{#", "{{{", "{{>"]) => handlebars::read,
        () if has_any(text, &["<#if ", "<#list ", "<#include ", "<#assign "]) => freemarker::read,
        () if has_any(text, &["<% end %>", "<% end -%>"]) => erb_ejs::read_erb,
        () if has_any(text, &["<%=", "<%-"]) && !has_any(text, &CLIENT_SIGNS) => erb_ejs::read_ejs,
        () if text.contains("{{") && !has_any(text, &CLIENT_SIGNS) => jinja::read,
        () => return None,
    })
}

/// Text that shows that an unknown engine fills the template in the browser.
const CLIENT_SIGNS: [&str; 7] = [
    "text/template",
    "text/x-",
    " ng-",
    " *ng",
    " v-if",
    " v-for",
    " v-model",
];

fn read_static(page: &mut Page) {
    page.text(page.source);
}

fn has_script(text: &str) -> bool {
    has_any(text, &["<script", "<SCRIPT", "<Script"])
}

fn is_view(directory: &str) -> bool {
    directory.split('/').any(|it| it == "views")
}

/// Whether the template is for an email. Mail clients run no scripts.
fn is_mail(directory: &str, stem: &str) -> bool {
    let is_for_mail = |name: &str| {
        matches!(name, "mail" | "mails" | "email" | "emails")
            || name.trim_end_matches('s').ends_with("mailer")
            || name.starts_with("email_templates")
            || name.starts_with("email-templates")
    };
    directory.split('/').any(is_for_mail) || stem.starts_with("mailer.")
}
