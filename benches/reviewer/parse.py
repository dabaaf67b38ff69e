"""Prints the CPU seconds that tree-sitter takes to parse the Python files under a directory.

Starting Python and reading the files are not counted.
"""

import sys
import time
from pathlib import Path

import tree_sitter_python
from tree_sitter import Language, Parser

sources = [path.read_bytes() for path in Path(sys.argv[1]).rglob("*.py")]
parser = Parser(Language(tree_sitter_python.language()))
start = time.process_time()
for source in sources:
    parser.parse(source)
print(time.process_time() - start)
