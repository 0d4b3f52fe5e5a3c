"""A damaged manifest never verifies, and no command fails on it without a message."""

import json
from contextlib import suppress

import pytest
from hypothesis import strategies as st

from survcore.audit.bundle import write_bundle
from survcore.audit.diff import diff
from survcore.audit.results import FinishedRun
from survcore.audit.verify import verify
from survcore.errors import InputError
from survcore.results.digests import sealed
from tests.fuzzing import LOST, fuzz, mangled, or_refused, places, replaced

VALUES = st.sampled_from([LOST, None, "", "x", ".", "/", "\0", "\ud800", "x" * 300, -1, [], ["x"], {}])


@pytest.fixture
def manifest(audited, monkeypatch):
    monkeypatch.setattr("survcore.audit.bundle.source_hash", str)  # packing the wheel is slow
    return audited.results / "manifest.json", (audited.results / "manifest.json").read_text()


@fuzz(30, st.data())
def test_any_change_to_the_text_is_noticed(manifest, data):
    path, text = manifest
    path.write_text(damaged := data.draw(mangled(text, [*'"{}[],:0a\n\0', "NaN", "[" * 5000])))
    with or_refused("manifest.json"):
        assert ("edited: manifest.json" in verify(FinishedRun.open(path.parent)).problems) == (damaged != text)


@fuzz(25, st.data(), VALUES, st.booleans())
def test_a_resealed_manifest_gives_no_traceback(audited_run, manifest, tmp_path, data, value, as_key):
    path, record = manifest[0], json.loads(manifest[1])
    top = data.draw(st.sampled_from([*record, "withheld", "filters"]))
    place = data.draw(st.sampled_from([(top,), *places(record.get(top), (top,))]))
    if as_key and isinstance(value, str) and isinstance(place[-1], str):
        place, value = (*place[:-1], value), "0"
    with suppress(KeyError):
        record = replaced(record, place, value)
    path.write_text(sealed(record))
    for command in (
        verify,
        lambda results: diff(results, FinishedRun.open(audited_run.results)),
        lambda results: write_bundle(results, tmp_path / "bundle" / "a.zip"),
    ):
        with suppress(InputError):
            command(FinishedRun.open(path.parent))
    for made in (tmp_path / "bundle").glob("*"):
        made.unlink()
