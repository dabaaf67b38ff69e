"""Run with `python3 -m unittest discover -s benches/accuracy/tests`."""

import json
import sys
import tempfile
import unittest
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import applications
import labels
import syntax
from catalogue import read_list, read_table
from clones import Revision, SetupError
from fixes import is_held_out
from reports import Finding, Region, Report, parse_report
from selection import Selection

SHOP = Revision("acme/shop", "1" * 40)
ASIDE = applications.Applications(applications.SET_ASIDE, "Set aside")


def finding(line, severity="high"):
    sink = Region("cart/views.py", line, line)
    return Finding("python.xss", "vulnerability", severity, "high", (79,), sink, (), 'a\t"b"\n')


class SetAside(unittest.TestCase):
    def test_a_third_is_set_aside_by_its_hash_and_covers_every_language(self):
        rows = [row for row in read_list("applications") if row["kind"] != applications.TEACHING]
        aside = [row for row in rows if row["kind"] == applications.SET_ASIDE]
        self.assertGreaterEqual(len(rows), 40)
        self.assertGreaterEqual(len(aside) * 3, len(rows))
        self.assertTrue(all(is_held_out(row["repository"]) for row in aside))
        self.assertEqual({row["language"] for row in aside}, {row["language"] for row in rows})

    def test_a_result_names_no_place(self):
        result = ASIDE.result(SHOP, Report([finding(3), finding(4, "low")]))
        self.assertEqual((result["count"], len(result["severe"])), (2, 1))
        self.assertNotIn("views.py", json.dumps(result))


class Labels(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.list = self.folder / "list.tsv"
        self.list.write_text("finding\tverdict\n")
        labels.write_unlabelled(self.folder / "shop.tsv", SHOP, [finding(3), finding(4)])
        self.rows = read_table(self.folder / "shop.tsv")

    def test_a_filled_row_is_listed_under_its_hash_alone(self):
        self.rows[0]["verdict"] = "real"
        self.assertEqual(labels.add(self.rows, self.list), 1)
        key = labels.key_of_finding(SHOP, finding(3))
        self.assertEqual(self.list.read_text(), f"finding\tverdict\n{key}\treal\n")

    def test_a_misspelt_verdict_is_refused(self):
        self.rows[0]["verdict"] = "true"
        self.assertRaises(SetupError, labels.add, self.rows, self.list)

    def test_shares_and_gates_count_only_what_is_labelled(self):
        verdicts = {1: "real", 2: "intended", 3: "false", 4: "false"}
        known = {labels.key_of_finding(SHOP, finding(n)): it for n, it in verdicts.items()}
        reports = [Report(list(map(finding, lines))) for lines in ([1, 2], [3, 4], [5])]
        reports.append(Report([finding(3, "medium")], passed=True))
        cells = applications.gate_cells([ASIDE.result(SHOP, it) for it in reports], known)
        self.assertEqual(cells, [6, 5, 1, 1, 2, 1, "50%", 3, 1, "in 0 of 4"])


class Syntax(unittest.TestCase):
    def test_source_files_are_counted_and_pages_are_not(self):
        reasons = {"a.js": "", "b.js": "syntax error at line 2", "c.html": "syntax error at line 1"}
        files = [
            {"path": path, "language": "javascript", "coverage": "", "reason": reason}
            for path, reason in reasons.items()
        ]
        document = {"findings": [], "files": files, "summary": {"passed": True}}
        report = parse_report(json.dumps(document).encode())
        self.assertIn("| All | 2 | 1 | 500.00 | - | - |", syntax.tables([syntax.count(report)])[1])
        report.unknown = {"javascript": {"rare": 1, "common": 2}}
        self.assertIn("| 6 | `common`, `rare` |", syntax.tables([syntax.count(report)] * 2)[1])


class Selecting(unittest.TestCase):
    def test_templates_mappers_and_the_other_jvm_language_are_kept(self):
        chosen = Selection(language="Java")
        for path in ("A.java", "B.kt", "sql/orders.xml", "list.ftlh", "Index.cshtml"):
            self.assertTrue(chosen.includes(path), path)
        for path in ("A.cs", "src/test/A.java", "logo.svg"):
            self.assertFalse(chosen.includes(path), path)
