"""Gives each figure its files, and notes each table that the page shows."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from survcore.report.drawing import Panel
from survcore.report.section import Block, Explorer, Fold, Gallery, PageTable
from survcore.results.tables import tsv_bytes

LONGEST_NAME = 100
LONGEST_WORD = 30


@dataclass
class Exports:
    unlabelled: Callable[[str], str] = str  # so that a new label moves no file
    files: dict[str, bytes] = field(default_factory=dict)  # by path in the results folder
    tables: dict[str, None] = field(default_factory=dict)  # likewise, in order and without their ending
    interactive: bool = False

    def gather(self, folder: str, blocks: Iterable[Block], within: str = "") -> None:
        for block in blocks:
            match block:
                case Fold():
                    self.gather(folder, block.blocks, block.name)
                case Gallery():
                    for panel in block.panels:
                        self._add(folder, panel, within)
                case PageTable() | Explorer():
                    self.interactive |= isinstance(block, Explorer)
                    if isinstance(block, Explorer) or block.rows:
                        self.tables |= dict.fromkeys(f"{folder}/{name}" for name in block.sources)

    def _add(self, folder: str, panel: Panel, within: str) -> None:
        """Only letters and digits of a heading reach the path, since headings hold names from the user's files."""
        about = panel.about or panel.title
        panel.about = about if within in about else f"{within}: {about}"
        words = re.findall(r"[a-z0-9]+", self.unlabelled(panel.about).lower())
        name = "-".join(word[:LONGEST_WORD] for word in words) or "figure"
        if len(name) > LONGEST_NAME:
            name = f"{name[: LONGEST_NAME // 2].rstrip('-')}-{name[-LONGEST_NAME // 2 :].lstrip('-')}"
        path = f"{folder}/figures/{name}"
        number = 1
        while f"{path}.svg" in self.files:
            number += 1
            path = f"{folder}/figures/{name}-{number}"
        panel.path = path
        files = panel.files() | {"tsv": tsv_bytes(panel.data)}
        panel.endings = list(files)
        self.files |= {f"{path}.{ending}": content for ending, content in files.items()}
        self.tables[f"{folder}/{panel.source}"] = None
