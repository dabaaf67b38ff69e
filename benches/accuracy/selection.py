"""Decides which files of a repository are reviewed."""

import re
from dataclasses import dataclass

SCRIPTS = (".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts")
SUFFIXES = {
    "Python": (".py",),
    "JavaScript": SCRIPTS,
    "TypeScript": SCRIPTS,
    "Java": (".java",),
    "Kotlin": (".kt", ".kts"),
    "C#": (".cs",),
    "Go": (".go",),
    "PHP": (".php", ".phtml", ".inc"),
    "Ruby": (".rb", ".rake", ".ru"),
    "C": (".c", ".h"),
    "C++": (".cc", ".cpp", ".h"),
    "Rust": (".rs",),
    "Bash": (".sh",),
}
#: Languages that call each other in one project.
COMPANIONS = {"Java": "Kotlin", "Kotlin": "Java"}
TEMPLATE = re.compile(
    r"\.(x?html?|jinja2?|j2|djhtml|erb|rhtml|haml|slim|ejs|hbs|handlebars|mustache|pug|jade|njk"
    r"|nunjucks|swig|twig|jsp[fx]?|tagx?|ftl[hx]?|vm|tmpl|tpl|gohtml|gotmpl|cshtml|razor|vue|svelte)$"
)
#: Mappers, settings and manifests, which hold sinks or say how imports resolve.
SUPPORTING = re.compile(
    r"\.(xml|properties|csproj)$"
    r"|(^|/)(go\.mod|Cargo\.toml|(package|composer|[jt]sconfig)\.json)$"
)
NOT_OWN_CODE = re.compile(
    r"(^|/)(tests?|spec|__tests__|testdata|e2e|cypress|docs?"
    r"|vendor|libs|node_modules|bower_components|third_party|dist)/"
    r"|(^|/)test_[^/]*$|[._](test|spec|min|bundle)\.\w+$"
)


@dataclass(frozen=True)
class Selection:
    #: Files or folders; `.` is the whole repository.
    paths: tuple[str, ...] = (".",)
    #: If set, only that language, and no tests, bundled libraries or built files.
    language: str | None = None

    def includes(self, path: str) -> bool:
        if not any(root in (".", path) or path.startswith(f"{root}/") for root in self.paths):
            return False
        if self.language is None:
            return True
        companion = COMPANIONS.get(self.language, self.language)
        is_relevant = (
            is_code(path, self.language) or is_source(path, companion) or SUPPORTING.search(path)
        )
        return bool(is_relevant) and not NOT_OWN_CODE.search(path)


def is_source(path: str, language: str) -> bool:
    return path.endswith(SUFFIXES[language])


def is_code(path: str, language: str) -> bool:
    """Whether the file is source in that language, or a template."""
    return is_source(path, language) or bool(TEMPLATE.search(path))


def language_of(path: str) -> str | None:
    return next((language for language in SUFFIXES if is_source(path, language)), None)
