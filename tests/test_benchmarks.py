"""The benchmarks are not timed here, only kept in working order."""

import pkgutil

from benchmarks import readers
from benchmarks.__main__ import PARTS, table
from benchmarks.formats import FORMATS
from benchmarks.options import Options


def test_every_part_can_be_imported():
    assert all(callable(pkgutil.resolve_name(f"benchmarks.{function}")) for function, _ in PARTS.values())


def test_every_format_is_written_and_read_whole(tmp_path, monkeypatch):
    monkeypatch.setitem(readers.SHAPES, "small", (12, 100))
    lines = table("readers", Options(tmp_path, sizes=("small",))).splitlines()
    assert [line.split()[1] for line in lines[2:]] == list(FORMATS)
