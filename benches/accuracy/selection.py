"""Decides which files of a repository are reviewed."""

import re
from dataclasses import dataclass

SCRIPTS = (".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts")
SUFFIXES = {
    "Python": (".py",),
    "JavaScript": SCRIPTS,
    "TypeScript": SCRIPTS,
    "Java": (".java",),
    "Go": (".go",),
    "PHP": (".php", ".phtml", ".inc"),
    "Ruby": (".rb", ".rake", ".ru"),
    "C": (".c", ".h"),
    "C++": (".cc", ".cpp", ".h"),
    "Rust": (".rs",),
    "Bash": (".sh",),
}
#: Templates and manifests, which hold sinks or say how imports resolve.
SUPPORTING = re.compile(
    r"\.(html|jinja2?|ejs|hbs|pug|vue|svelte|jsp|tmpl|gohtml|twig|erb|haml|slim)$|Mapper\.xml$"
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
        is_relevant = is_source(path, self.language) or SUPPORTING.search(path)
        return bool(is_relevant) and not NOT_OWN_CODE.search(path)


def is_source(path: str, language: str) -> bool:
    return path.endswith(SUFFIXES[language])
