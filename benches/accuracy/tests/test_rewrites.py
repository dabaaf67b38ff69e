"""The changed copies must keep their meaning, and a difference in findings must show."""

import sys
import unittest
from pathlib import Path
from random import Random

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from invariance import compare
from rename_files import rename_files
from rename_names import rename_private_functions, rename_variables
from reorder import reorder_definitions
from reports import Finding, Region, Report
from rewrite import Rewrite

PROGRAM = b"""\
size = 100

def _double(number):
    result = number * 2
    return dict(result=result)["result"]

def shadow():
    return [size for size in range(2)], size

def show():
    label = "a"
    count = _double(3)
    return f"{label=} {count}", shadow()
"""


class Rewrites(unittest.TestCase):
    def test_python_computes_the_same(self):
        for change in (reorder_definitions, rename_variables, rename_private_functions):
            copy = change({"a.py": PROGRAM}, "Python", Random(1))
            self.assertNotEqual(copy.files["a.py"], PROGRAM)
            scope = {}
            exec(copy.files["a.py"], scope)  # noqa: S102
            self.assertEqual(scope["show"](), ("label='a' 6", ([0, 1], 100)))

    def test_reordered_lines_map_back(self):
        text = "package a\n" + "".join(f"\n// {n}\nfunc {n}() {{\n\t{n}()\n}}\n" for n in "abcd")
        copy = reorder_definitions({"a.go": text.encode()}, "Go", Random(1))
        self.assertGreater(copy.edits, 0)
        for number, line in enumerate(copy.files["a.go"].decode().split("\n"), 1):
            original = copy.original_place(Region("a.go", number, number))
            self.assertEqual(line, text.split("\n")[original.first - 1])

    def test_a_shorthand_property_keeps_its_name(self):
        text = b"function f() {\n  const a = 1\n  const b = 2\n  return g({ a }, `${b}`)\n}\n"
        copy = rename_variables({"a.js": text}, "JavaScript", Random(1))
        self.assertRegex(copy.files["a.js"], rb"a = 1\n  const (\w\w+) = 2\n.*\{ a \}, `\$\{\1\}`")

    def test_imports_follow_a_module_unless_it_is_named_otherwise(self):
        user = b"from p.one import x\nfrom p.two import y\nload('p.two')\n"
        copy = rename_files({"p/one.py": b"", "p/two.py": b"", "u.py": user}, "Python", Random(1))
        ((new, old),) = copy.old_paths.items()
        self.assertEqual(old, "p/one.py")
        self.assertEqual(copy.files["u.py"], user.replace(b"one", Path(new).stem.encode()))

    def test_only_real_differences_show(self):
        def report(path, confidence):
            place = Region(path, 1, 1)
            return Report([Finding("rule", "vulnerability", "high", confidence, (89,), place)])

        copy, original = Rewrite({}, 1, {"b": "a"}), report("a", "high")
        self.assertEqual(compare(original, report("b", "high"), copy)["differences"], [])
        self.assertEqual(len(compare(original, report("b", "low"), copy)["differences"]), 2)
        self.assertTrue(compare(original, Report(error="crash"), copy)["problem"])
