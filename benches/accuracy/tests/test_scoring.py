"""Run with `python3 -m unittest discover -s benches/accuracy/tests`."""

import sys
import unittest
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import fixes
import owasp
from catalogue import read_list
from diffs import map_span, parse_hunks
from reports import Finding, Region, Report


def finding(path, line, cwe=89, confidence="high", trace=(), severity="medium"):
    sink = Region(path, line, line)
    return Finding("rule", "vulnerability", severity, confidence, (cwe,), sink, trace)


class LineMapping(unittest.TestCase):
    # Two lines are added after line 3, line 10 becomes three, and lines 20 to 23 are deleted.
    HUNKS = parse_hunks("@@ -3,0 +4,2 @@\n+a\n+b\n@@ -10 +12,3 @@ def f():\n@@ -20,4 +23,0 @@\n")

    def test_unchanged_lines_shift(self):
        for old, new in [(3, 3), (4, 6), (9, 11), (11, 15), (19, 23), (24, 24)]:
            self.assertEqual(map_span(self.HUNKS, (old, old)), (new, new))

    def test_a_changed_line_becomes_its_replacement(self):
        self.assertEqual(map_span(self.HUNKS, (10, 10)), (12, 14))

    def test_deleted_lines_have_no_place(self):
        self.assertIsNone(map_span(self.HUNKS, (21, 22)))
        self.assertEqual(map_span(self.HUNKS, (19, 22)), (23, 23))

    def test_a_span_takes_in_what_is_added_inside_it(self):
        self.assertEqual(map_span(self.HUNKS, (3, 4)), (3, 6))


class Judging(unittest.TestCase):
    def judge(self, before, after):
        def move(place):
            return Region(place.path, place.first + 2, place.last + 2)

        return fixes.judge(89, [Region("a", 5, 5)], move, Report(before), lambda: after)

    def test_a_sink_that_goes_quiet_counts(self):
        outcomes = self.judge([finding("a", 5)], Report([finding("a", 40)]))
        self.assertEqual(outcomes, {fixes.FLAGGED, fixes.ABOVE_LOW, fixes.COUNTED})

    def test_only_a_high_or_critical_finding_fails_the_default_gate(self):
        for severity, is_gated in [("medium", False), ("high", True), ("critical", True)]:
            outcomes = self.judge([finding("a", 5, severity=severity)], Report())
            self.assertEqual(fixes.GATED in outcomes, is_gated)

    def test_a_sink_that_only_moves_does_not(self):
        outcomes = self.judge([finding("a", 5)], Report([finding("a", 7)]))
        self.assertEqual(outcomes, {fixes.FLAGGED, fixes.ABOVE_LOW})

    def test_a_lower_confidence_is_not_quiet(self):
        outcomes = self.judge([finding("a", 5)], Report([finding("a", 7, confidence="low")]))
        self.assertEqual(outcomes, {fixes.FLAGGED, fixes.ABOVE_LOW, fixes.LOWERED})

    def test_a_shared_sink_must_go_quiet_too(self):
        before = [finding("db", 1, confidence="low", trace=(Region("a", 5, 5),))]
        after = Report([finding("db", 3, confidence="low")])
        self.assertEqual(self.judge(before, after), {fixes.FLAGGED})

    def test_another_kind_or_place_flags_nothing(self):
        self.assertEqual(self.judge([finding("a", 5, cwe=79), finding("a", 6)], Report()), set())

    def test_a_failed_review_is_not_quiet(self):
        for after in (Report(error="crash"), Report(failed={"a"}), Report(partial={"a"})):
            outcomes = self.judge([finding("a", 5)], after)
            self.assertIn(fixes.FAILED, outcomes)
            self.assertNotIn(fixes.COUNTED, outcomes)


class HeldOut(unittest.TestCase):
    def test_about_a_third_whatever_the_letter_case(self):
        names = [f"Owner/Name{number}" for number in range(3000)]
        held = [name for name in names if fixes.is_held_out(name)]
        self.assertAlmostEqual(len(held) / len(names), 1 / 3, delta=0.03)
        self.assertEqual(held, [name for name in names if fixes.is_held_out(name.lower())])

    def test_only_development_rows_name_a_place(self):
        for row in read_list("fixes"):
            self.assertEqual(row["path"] == "-", fixes.is_held_out(row["repository"]), row)

    def test_no_other_part_shows_their_findings(self):
        held = set(filter(fixes.is_held_out, (row["repository"] for row in read_list("fixes"))))
        for name in ("applications", "projects", "invariance"):
            self.assertFalse(held & {row["repository"] for row in read_list(name)})
        for repository in held:
            self.assertEqual(fixes.listed(repository), [])

    def test_no_repository_gives_more_than_four(self):
        counts = Counter(row["repository"] for row in read_list("fixes"))
        self.assertLessEqual(max(counts.values()), 4)


class OwaspScore(unittest.TestCase):
    def test_rates_are_means_over_categories_and_need_the_exact_cwe(self):
        cases = owasp.parse_cases(
            "# name, category, real, cwe\nT1,sqli,true,89\nT2,sqli,true,89\nT3,sqli,true,89\n"
            "T4,sqli,true,89\nT5,sqli,false,89\nT6,xss,true,79\nT7,xss,false,79\n"
        )
        flagged = [("T1", 89), ("T2", 564), ("T5", 89), ("T6", 79), ("T7", 89)]
        result = owasp.score(cases, [finding(f"a/{n}.py", 1, cwe) for n, cwe in flagged], "0")
        self.assertEqual(result["true_positive_rate"], (1 / 4 + 1) / 2)
        self.assertEqual(result["false_positive_rate"], (1 + 0) / 2)
        self.assertEqual(len(result["wrong"]), 4)
