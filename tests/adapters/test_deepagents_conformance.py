"""LangChain's own tests of a deepagents sandbox."""

from collections.abc import Iterator

import pytest
from glovebox.adapters.deepagents import GloveboxSandbox
from langchain_tests.integration_tests import SandboxIntegrationTests

RELATIVE = "it expects relative paths, and the `glob` that deepagents supplies gives absolute ones"
#: These fail in code that every backend inherits.
KNOWN_FAILURES = {
    "test_glob": RELATIVE,
    "test_glob_basic_pattern": RELATIVE,
    "test_glob_hidden_files_explicitly": RELATIVE,
    "test_glob_with_character_class": RELATIVE,
    "test_glob_with_directories": RELATIVE,
    "test_glob_with_question_mark": RELATIVE,
    "test_write_existing_file_fails": "the `write` that deepagents supplies replaces a file",
}


def test_the_suite_has_the_documented_size() -> None:
    tests = {name for name in dir(SandboxIntegrationTests) if name.startswith("test_")}
    assert len(tests) == 86
    assert tests > KNOWN_FAILURES.keys()


class TestGloveboxSandbox(SandboxIntegrationTests):
    @pytest.fixture(scope="class")
    def sandbox(self) -> Iterator[GloveboxSandbox]:
        with GloveboxSandbox() as sandbox:
            yield sandbox

    @pytest.fixture(autouse=True)
    def expect_known_failure(self, request: pytest.FixtureRequest) -> None:
        if reason := KNOWN_FAILURES.get(request.node.originalname):
            request.applymarker(pytest.mark.xfail(reason=reason, raises=AssertionError))
