"""A changed copy of a project, and the way back from its places to the original's."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from random import Random

from clones import Files
from reports import Region
from selection import is_source

# Gives each byte one character, so any file survives the trip and columns are those of `ast`.
ENCODING = "latin-1"


@dataclass
class Rewrite:
    files: Files
    #: How many files, definitions or names were changed.
    edits: int = 0
    #: The original path of each renamed file.
    old_paths: dict[str, str] = field(default_factory=dict)
    #: For each file whose lines moved, the original number of each line.
    old_lines: dict[str, list[int]] = field(default_factory=dict)

    def texts(self, language: str) -> Iterator[tuple[str, str]]:
        """Each source file's path and text, which may be replaced meanwhile."""
        for path in sorted(self.files):
            if is_source(path, language):
                yield path, self.files[path].decode(ENCODING)

    def write(self, path: str, text: str) -> None:
        self.files[path] = text.encode(ENCODING)

    def original_place(self, place: Region) -> Region:
        lines = self.old_lines.get(place.path)
        line = lines[place.first - 1] if lines else place.first
        return Region(self.old_paths.get(place.path, place.path), line, line)


def fresh_name(random: Random) -> str:
    """A word that means nothing in any language, and may sort anywhere."""
    return random.choice("abcdefghijklmnopqrstuvwxyz") + f"q{random.getrandbits(32):08x}"
