"""The declarations as the manual's lists of tables.

`python -m survcore.analyses.reference docs/results.md` refreshes them.
"""

import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from survcore.analyses import KINDS
from survcore.results.declaration import ResultTable

MARKER = "<!-- Generated from the declarations: python -m survcore.analyses.reference docs/results.md -->\n"


def refreshed(page: str) -> str:
    return f"{page.partition(MARKER)[0]}{MARKER}\n" + "\n".join(_sections())


def _sections() -> Iterator[str]:
    first, *others = (kind for name, kind in KINDS.items() if name != "atlas")
    common = [table for table in first.results.values() if all(table in kind.results.values() for kind in others)]
    yield from _section("Every analysis", "An atlas has no `incidence` or `incidence_checks`.", common)
    grids: dict[tuple[ResultTable, ...], list[str]] = {}
    for name, kind in KINDS.items():
        yield from _section(name.title(), kind.about, (table for table in kind.results.values() if table not in common))
        if kind.grid:
            grids.setdefault(kind.grid.step.writes, []).append(name)
    for tables, names in grids.items():
        yield from _section(f"Grid of {', '.join(names)}", "", tables)


def _section(title: str, about: str, tables: Iterable[ResultTable]) -> Iterator[str]:
    yield from (f"## {title}", "", *([about, ""] if about else []), "| table | holds | columns |", "|---|---|---|")
    for table in tables:
        keys = table.keys.split()
        columns = ", ".join(f"**`{name}`**" if name in keys else f"`{name}`" for name in table.columns.split())
        if table.optional:
            columns += "; at times " + ", ".join(f"`{name}`" for name in table.optional.split())
        if table.annotated:
            columns += "; the annotations"
        yield f"| `{table.name}`{'' if table.shared else ' (private)'} | {table.holds} | {columns} |"
    yield ""


if __name__ == "__main__":
    path = Path(sys.argv[1])
    path.write_text(refreshed(path.read_text(encoding="utf-8")), encoding="utf-8")
