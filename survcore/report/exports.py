"""Gives each figure its files, and notes each table that the page shows."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from survcore.report.drawing import Panel
from survcore.report.section import Block, Explorer, Fold, Gallery, Table
from survcore.results.tables import tsv_bytes

LONGEST_NAME = 70


@dataclass
class Exports:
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
                case Table() | Explorer():
                    self.interactive |= isinstance(block, Explorer)
                    if isinstance(block, Explorer) or block.rows:
                        self.tables |= dict.fromkeys(f"{folder}/{name}" for name in block.sources)

    def _add(self, folder: str, panel: Panel, within: str) -> None:
        """Only letters and digits of a title reach the path, since titles hold names from the user's files."""
        name = "-".join(re.findall(r"[a-z0-9]+", f"{within[:30]} {panel.title}".lower()))[:LONGEST_NAME] or "figure"
        path, number = f"{folder}/figures/{name}", 1
        while f"{path}.svg" in self.files:
            path = f"{folder}/figures/{name}-{(number := number + 1)}"
        panel.path = path
        self.files |= {
            f"{path}.svg": panel.svg.encode(),
            f"{path}.pdf": panel.pdf,
            f"{path}.tsv": tsv_bytes(panel.data),
        }
        self.tables[f"{folder}/{panel.source}"] = None
